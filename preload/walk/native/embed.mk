# The library and the agent each carry a copy of this file, and use no other libunwind.
LIBUNWIND ?= $(shell $(CC) -print-file-name=libunwind-$(ARCH).so.8)
GENERATED += $(BUILD)/generated/libunwind.inc

$(BUILD)/generated/libunwind.inc: preload/walk/native/embed.sh $(wildcard $(LIBUNWIND)) | build-packages
	@mkdir -p $(@D)
	$< "$(LIBUNWIND)" >$@
