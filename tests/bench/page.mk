BENCH_PROGRAMS += $(BUILD)/busy_hour

$(BUILD)/busy_hour: $(call objects,tests/bench/busy_hour.c $(COLLAPSE_SOURCES))
	$(CC) $(CFLAGS) -Wl,--gc-sections -o $@ $^ -lz -lm
