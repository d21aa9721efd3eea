# One host for each Lua library, named after it.
LATENCY_LIBRARIES := lua5.1 lua5.2 lua5.3 lua5.4 luajit-5.1
LATENCY_HOSTS := $(addprefix $(BUILD)/hosts/latency/,$(LATENCY_LIBRARIES))
HOSTS += $(LATENCY_HOSTS) $(BUILD)/hosts/latency/lua5.4-c++ $(BUILD)/hosts/latency/plugin.so
BENCH_PROGRAMS += $(BUILD)/hosts/latency/hook_cost

$(BUILD)/lint/tests/hosts/latency/%.o: TEST_FLAGS = -isystem /usr/include/lua5.4

$(LATENCY_HOSTS): $(BUILD)/hosts/latency/%: tests/hosts/latency/embed.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -isystem /usr/include/$(subst luajit-5.1,luajit-2.1,$*) -O2 -g \
		-o $@ $< -l$* -pthread

$(BUILD)/hosts/latency/lua5.4-c++: tests/hosts/latency/embed.c tests/hosts/lua/as_cxx.cc
	@mkdir -p $(@D)
	$(BUILD_AS_CXX) -llua5.4-c++ -pthread

$(BUILD)/hosts/latency/plugin.so: tests/hosts/latency/embed.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -isystem /usr/include/lua5.4 -O2 -g -shared -fPIC -Wl,-z,lazy \
		-o $@ $< -llua5.4 -pthread

$(BUILD)/hosts/latency/hook_cost: tests/hosts/latency/hook_cost_x86_64.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -isystem /usr/include/lua5.4 -O2 -g -fno-plt -o $@ $< -llua5.4 -ldl
