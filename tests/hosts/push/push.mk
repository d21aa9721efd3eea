HOSTS += $(BUILD)/hosts/push/pusher

$(BUILD)/hosts/push/pusher: $(BUILD)/sanitized/tests/hosts/push/pusher.o $(BUILD)/sanitized/agent.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(AGENT_LIBS)
