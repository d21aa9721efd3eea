# `make test` runs the soak for seconds, `make test-full` for five minutes, and `make soak` longer.
SOAK_SECONDS ?= 600
CHURN_MODULES := $(patsubst %,$(BUILD)/hosts/churn/%.so,lua5.3 lua5.4 luajit-2.1)
HOSTS += $(CHURN_MODULES)

$(BUILD)/lint/tests/stress/churn.o: TEST_FLAGS += -isystem /usr/include/lua5.4

$(CHURN_MODULES): $(BUILD)/hosts/churn/%.so: tests/stress/churn.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -isystem /usr/include/$* -O2 -g -shared -fPIC -o $@ $< -pthread

.PHONY: soak soak-run
soak:
	@tests/packages/need --install build test
	@$(MAKE) $(ON_ALL_CPUS) soak-run

soak-run: $(PRODUCTS) $(CHURN_MODULES) $(BUILD)/hosts/hazards/tripwire.so
	SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) -s -m full tests/stress
