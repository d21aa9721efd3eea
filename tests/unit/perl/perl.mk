PERL_UNITS := $(filter $(BUILD)/unit/perl_%,$(UNITS))
$(PERL_UNITS): $(call sanitized,$(call sources,tests/unit/rig tests/unit/perl preload/calibrate/perl))
$(PERL_UNITS): UNIT_LIBS := -lperl
$(foreach kind,sanitized lint,$(BUILD)/$(kind)/tests/unit/perl/script.o): TEST_FLAGS += $(EMBED_FLAGS)
$(BUILD)/unit/perl_heap_test: $(call sanitized,tests/unit/heap/corrupt.c)

.PHONY: fuzz fuzz-perl-heap
fuzz: fuzz-perl-heap
fuzz-perl-heap: $(BUILD)/unit/perl_heap_test
	HEAP_FUZZ_SECONDS=$(FUZZ_SECONDS) $<
