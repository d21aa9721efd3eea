# ThreadSanitizer cannot be combined with the other units' AddressSanitizer.
$(BUILD)/unit/ring_test: tests/unit/ring_test.c preload/wire/ring.c preload/wire/region.c \
		$(wildcard preload/wire/*.h) | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O1 -g -fsanitize=thread -o $@ $(filter %.c,$^) -lcmocka -pthread

.PHONY: fuzz fuzz-record_reader
fuzz: fuzz-record_reader
fuzz-record_reader: $(BUILD)/unit/record_reader_test
	$< 2000
