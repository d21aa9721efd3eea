# `make test` and `make test-full`: pytest runs the cmocka units and the end-to-end tests.
PYTHON ?= /usr/bin/python3
# Interpreters and Go's cache are kept here between runs. Root's must be open to `nobody`.
CACHE_HOME := $(if $(filter 0,$(shell id -u)),/var/cache,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
TEST_CACHE ?= $(CACHE_HOME)/luasamp-tests
# More than there are CPUs, since many tests wait.
TEST_JOBS ?= $(shell echo $$(($$(nproc) + 1)))
TEST_PYTHON = LUASAMP_TEST_BUILD=$(abspath $(BUILD)) LUASAMP_TEST_CACHE=$(TEST_CACHE) $(PYTHON) -B
PYTEST = $(TEST_PYTHON) -m pytest -c tests/pytest.ini
# `loadgroup` hands tests out one at a time.
SIDE_BY_SIDE = -n $(TEST_JOBS) --dist loadgroup
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))
HOSTS :=
# Each function of a host keeps its frame and its name. clang neither clones nor merges them.
KEEP_FUNCTIONS = -fno-optimize-sibling-calls \
	$(if $(findstring clang,$(shell $(CC) --version)),,-fno-ipa-cp -fno-ipa-icf)

sanitized = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(1))

# These add to HOSTS, TEST_SETUP and BENCH_PROGRAMS, and give units their extra objects and UNIT_LIBS.
include $(filter-out tests/lint/%,$(sort $(wildcard tests/*/*.mk tests/*/*/*.mk)))

# Half the time to compile. The handler's code and the tests are optimised as users get them.
$(BUILD)/sanitized/agent/%.o $(BUILD)/sanitized/collapse/%.o: TEST_FLAGS += -Og -g1

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call step,compile the units)
	$(COMPILE) $(SANITIZE) $(TEST_FLAGS) -c -o $@ $<

# A unit takes from this archive only what it needs, so it can bring its own memory reader.
$(BUILD)/sanitized/agent.a: $(call sanitized,$(filter-out agent/cmd/%,$(AGENT_SOURCES)) \
		preload/arch/stepping_$(ARCH).c)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/agent.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(UNIT_LIBS) -lcmocka $(AGENT_LIBS)

.SECONDARY:
.PHONY: test test-full test-run test-unit test-e2e test-programs

# TESTS narrows a run: make test-full TESTS='tests/e2e/test_lua.py -k embedded'
test: TIER := -m "not full"
test test-full:
	@tests/packages/need --install build test
	@$(MAKE) $(ON_ALL_CPUS) test-run TIER='$(TIER)'

test-run: $(UNITS) test-programs $(TEST_SETUP)
	$(PYTEST) $(SIDE_BY_SIDE) $(TIER) $(or $(TESTS),tests)

test-unit: $(UNITS)
	$(PYTEST) $(SIDE_BY_SIDE) tests/unit

test-e2e: test-programs $(TEST_SETUP)
	$(PYTEST) $(SIDE_BY_SIDE) $(or $(TESTS),tests --ignore tests/unit)

test-programs: $(PRODUCTS) test-hosts | $(TEST_CACHE)

.PHONY: test-hosts test-hosts-step
test-hosts: test-hosts-step $(HOSTS)
test-hosts-step:
	$(call step,build the test hosts)

$(TEST_CACHE):
	install -d -m 755 $@

# BENCH narrows the run to one file, and PARTS to some of its parts: make bench BENCH=cost PARTS=memory
.PHONY: bench bench-run
bench:
	@tests/packages/need --install build test bench
	@$(MAKE) $(ON_ALL_CPUS) bench-run

bench-run: test-programs $(BENCH_PROGRAMS)
	@status=0; for bench in tests/bench/bench_$(or $(BENCH),*).py; do printf '\n== %s\n' $$bench; \
		PYTHONPATH=tests/e2e $(TEST_PYTHON) -u $$bench $(PARTS) || status=1; done; exit $$status
