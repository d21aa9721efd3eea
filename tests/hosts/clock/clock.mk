HOSTS += $(BUILD)/hosts/clock/set_clock.so

$(BUILD)/hosts/clock/set_clock.so: tests/hosts/clock/set_clock.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $<
