# `make lint`: formatters, linters, the compiler as type check, and the library's structure.
tracked = $(sort $(shell find preload agent collapse compat dist tests examples -type f \( $(1) \) 2>/dev/null))
LINT_C := $(call tracked,-name '*.c')
LINT_FORMATTED := $(LINT_C) $(call tracked,-name '*.h' -o -name '*.cc')
LINT_LUA := $(call tracked,-name '*.lua')
LINT_TESTS := $(sort $(wildcard tests/e2e/*.py tests/*/test_*.py))
LINT_SHELL := .ci/run $(shell grep -rlE '^.!(/bin/sh|/usr/bin/env bash)' preload compat dist tests examples 2>/dev/null)

.PHONY: lint lint-all lint-format lint-scripts lint-structure format

lint:
	@tests/packages/need --install build test lint
	@$(MAKE) $(ON_ALL_CPUS) lint-all

lint-all: lint-format lint-scripts lint-structure $(LINT_EXTRAS) \
	$(patsubst %.c,$(BUILD)/lint/%.o,$(LINT_C))

lint-format:
	clang-format --dry-run -Werror $(LINT_FORMATTED)

format:
	clang-format -i $(LINT_FORMATTED)

lint-structure: $(BUILD)/libluasamp.so
	tests/lint/structure includes .
	$(PYTHON) -B tests/lint/seams.py .
	tests/lint/structure handler $(call objects,$(HANDLER_SOURCES))
	tests/lint/structure library $<

lint-scripts:
	shellcheck $(LINT_SHELL)
	$(PYTHON) -m flake8 tests
	$(PYTHON) -B tests/lint/empty_checks.py $(LINT_TESTS)
	$(if $(LINT_LUA),luacheck -q $(LINT_LUA))

# How far clang's analyzer follows each function's paths, which is most of the lint's time. What runs
# in the target gets clang's default. `make lint LINT_NODES=225000` gives that to all.
LINT_NODES = $(if $(filter preload/%,$<),225000,50000)

$(BUILD)/lint/%.o: %.c .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	$(call step,lint $(call part,$<))
	$(COMPILE) $(TEST_FLAGS) -g0 -Werror -c -o $@ $<
	clang-tidy --quiet $< -- $(PROJECT_FLAGS) $(TEST_FLAGS) $(TIDY_FLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(LINT_NODES) 2>$@.log || { cat $@.log; exit 1; }
