GENERATED += $(BUILD)/generated/system_calls.inc

$(BUILD)/generated/system_calls.inc:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) -dM -E - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9][0-9]*\)$$/[\2] = "sys_\1",/p' >$@
	@test -s $@
