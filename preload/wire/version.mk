# Worked out anew in each run of make. The file is touched only if the version has changed.
GENERATED += $(BUILD)/generated/wire_version.h

.PHONY: wire-version
$(BUILD)/generated/wire_version.h: wire-version
	@mkdir -p $(@D)
	@preload/wire/version.sh >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
