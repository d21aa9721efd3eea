# The heap readers: one unit for each Lua that Debian has. `make fuzz` runs them for longer.
HEAP_UNITS := $(addprefix $(BUILD)/unit/heap_lua,5.1 5.2 5.3 5.4 jit)
UNITS += $(HEAP_UNITS)

$(BUILD)/lint/tests/unit/heap/%.o: TEST_FLAGS += -isystem /usr/include/lua5.4

$(filter-out %jit,$(HEAP_UNITS)): $(call sanitized,$(call sources,preload/calibrate/puc preload/walk/puc))
$(filter %jit,$(HEAP_UNITS)): $(call sanitized,$(call sources,preload/calibrate/luajit))

$(HEAP_UNITS): $(BUILD)/unit/heap_lua%: tests/unit/heap/script_test.c $(BUILD)/sanitized/agent.a \
		$(call sanitized,tests/unit/heap/corrupt.c $(call sources,tests/unit/rig))
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -isystem /usr/include/lua$(*:jit=jit-2.1) -o $@ $< $(filter %.o,$^) \
		$(filter %.a,$^) -l$(if $(filter jit,$*),:libluajit-5.1.so.2,lua$*) -lcmocka $(AGENT_LIBS)

.PHONY: fuzz fuzz-heaps
fuzz: fuzz-heaps
fuzz-heaps: $(HEAP_UNITS)
	@set -e; for unit in $^; do HEAP_FUZZ_SECONDS=$$(($(FUZZ_SECONDS) / $(words $^))) $$unit; done
