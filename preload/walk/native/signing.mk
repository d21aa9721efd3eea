ifeq ($(ARCH),aarch64)
# The embedded libunwind may have no landing pads. One object without them keeps BTI off for all.
$(BUILD)/obj/preload/walk/native/embedded.o: override CFLAGS += -mbranch-protection=pac-ret
endif
