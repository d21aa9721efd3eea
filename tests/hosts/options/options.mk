HOSTS += $(BUILD)/hosts/options/meaning

$(BUILD)/hosts/options/meaning: $(BUILD)/sanitized/tests/hosts/options/meaning.o $(BUILD)/sanitized/agent.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(AGENT_LIBS)
