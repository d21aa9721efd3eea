# One unit for each release of Lua that Debian has.
PUC_UNITS := $(addprefix $(BUILD)/unit/puc_lua,5.1 5.2 5.3 5.4)
UNITS += $(PUC_UNITS)

$(BUILD)/lint/tests/unit/puc/%.o: TEST_FLAGS += -isystem /usr/include/lua5.4

$(PUC_UNITS): $(BUILD)/unit/puc_lua%: tests/unit/puc/walk_test.c $(BUILD)/sanitized/agent.a \
		$(call sanitized,$(call sources,tests/unit/rig preload/calibrate/puc preload/walk/puc))
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -isystem /usr/include/lua$* -o $@ $< $(filter %.o,$^) $(filter %.a,$^) \
		-llua$* -lcmocka $(AGENT_LIBS)
