# The readers under libFuzzer. `make test` makes a short, seeded run; `make fuzz` a long one.
FUZZ_SECONDS ?= 300
READ_FUZZ := $(BUILD)/fuzz/read_fuzz
READ_SEEDS := $(BUILD)/fuzz/seeds
PROFILES := $(wildcard tests/profiles/*.* tests/profiles/*/*)
TEST_SETUP += $(READ_FUZZ) $(READ_SEEDS)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(call step,compile the fuzzer)
	clang $(PROJECT_FLAGS) -Wno-enum-float-conversion -O1 -g -MMD -MP $(SANITIZE) \
		-fsanitize=fuzzer-no-link -c -o $@ $<

$(READ_FUZZ): $(patsubst %.c,$(BUILD)/fuzz/%.o,tests/fuzz/read_fuzz.c $(COLLAPSE_SOURCES))
	clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ -lz -lm

# pprof is unpacked too, since no mutation gets past gzip's checksum.
$(READ_SEEDS): $(PROFILES) $(BUILD)/luasamp
	@rm -rf $@ && mkdir -p $@ && cp $(PROFILES) $@ && gunzip $@/*.gz
	@set -e; for mode in cpu wall; do \
		$(BUILD)/luasamp report --mode $$mode -o $@/game-$$mode.pb.gz tests/profiles/game.folded; \
		gunzip -k $@/game-$$mode.pb.gz; done

.PHONY: fuzz fuzz-readers
fuzz: fuzz-readers
fuzz-readers: $(READ_FUZZ) $(READ_SEEDS)
	@mkdir -p $(BUILD)/fuzz/corpus
	$(READ_FUZZ) -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 \
		-artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/corpus $(READ_SEEDS)
