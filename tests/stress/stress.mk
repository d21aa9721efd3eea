# `make test` runs the soak for seconds, `make test-full` for five minutes, and `make soak` longer.
SOAK_SECONDS ?= 600
CHURN_MODULES := $(patsubst %,$(BUILD)/hosts/churn/%.so,lua5.3 lua5.4 luajit-2.1)
HOSTS += $(CHURN_MODULES)

$(BUILD)/lint/tests/stress/churn.o: TEST_FLAGS += -isystem /usr/include/lua5.4

$(CHURN_MODULES): $(BUILD)/hosts/churn/%.so: tests/stress/churn.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -isystem /usr/include/$* -O2 -g -shared -fPIC -o $@ $< -pthread

CHECKING := $(BUILD)/hosts/checking
CHECKED := -Wl,--wrap=walk_sample,--wrap=memory_holds
HOSTS += $(CHECKING)/libluasamp.so $(CHECKING)/luasamp

$(CHECKING)/libluasamp.so: $(call objects,$(LIBRARY_SOURCES) tests/stress/checking.c)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) $(CHECKED) -Wl,--strip-debug

$(CHECKING)/luasamp: $(call objects,$(AGENT_SOURCES) tests/stress/checking.c)
	@mkdir -p $(@D)
	$(LINK_AGENT) $(CHECKED) -Wl,--strip-debug

.PHONY: soak soak-run
soak:
	@tests/packages/need --install build test
	@$(MAKE) $(ON_ALL_CPUS) soak-run

soak-run: $(PRODUCTS) $(CHECKING)/libluasamp.so $(CHECKING)/luasamp $(CHURN_MODULES) $(BUILD)/hosts/hazards/tripwire.so
	SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) -s -m full tests/stress
