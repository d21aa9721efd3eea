HOSTS += $(BUILD)/hosts/kernel/lacking

$(BUILD)/hosts/kernel/lacking: tests/hosts/kernel/lacking.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -o $@ $< -lseccomp
