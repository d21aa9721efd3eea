# Beside libluasamp.so, which calibrates the interpreters that it stops.
BENCH_PROGRAMS += $(BUILD)/ptrace_pause
OWN_UNWINDER := preload/walk/native/learn.c preload/walk/native/embedded.c

# The rival needs the system's libunwind, whose functions have the same names as ours.
$(BUILD)/own_unwinder.o: $(call objects,$(OWN_UNWINDER))
	$(LD) -r -o $@ $^
	objcopy --wildcard --localize-symbol='_U*' $@

$(BUILD)/ptrace_pause: $(BUILD)/own_unwinder.o \
		$(call objects,tests/bench/ptrace_pause_x86_64.c $(filter-out agent/cmd/% $(OWN_UNWINDER),$(AGENT_SOURCES)))
	$(CC) $(CFLAGS) -Wl,--gc-sections -o $@ $^ $(AGENT_LIBS) -lunwind-ptrace -lunwind-generic
