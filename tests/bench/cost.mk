BENCH_PROGRAMS += $(addprefix $(BUILD)/hosts/,crowd dkjson.lua empty_handler handler_steps.so handler_time.so)

$(BUILD)/hosts/crowd: tests/bench/crowd.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -o $@ $< -pthread

$(BUILD)/hosts/dkjson.lua: tests/bench/dkjson.lua
	install -D -m 644 $< $@

$(BUILD)/hosts/empty_handler: $(call objects,tests/bench/empty_handler.c preload/libc/state_glibc.c \
		$(filter-out agent/cmd/%,$(AGENT_SOURCES)))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wl,--gc-sections -o $@ $^ $(AGENT_LIBS)

$(BUILD)/hosts/handler_steps.so: tests/bench/handler_steps_x86_64.c
$(BUILD)/hosts/handler_time.so: tests/bench/handler_time.c
$(BUILD)/hosts/handler_steps.so $(BUILD)/hosts/handler_time.so: tests/bench/wrapping.h
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $(filter %.c,$^)

# The library without its cache warming, without its linker script, and without both.
WARMING := $(addprefix $(BUILD)/hosts/warming/,$(addsuffix /libluasamp.so,script data neither))
UNWARMED := $(call objects,$(filter-out %/warm.c,$(LIBRARY_SOURCES)) tests/bench/no_warming.c)
BENCH_PROGRAMS += $(WARMING)

$(word 1,$(WARMING)) $(word 3,$(WARMING)): $(UNWARMED)
$(word 2,$(WARMING)): $(call objects,$(LIBRARY_SOURCES))
$(word 2,$(WARMING)): private HOT_CODE := \
	$(foreach part,common puc luajit perl end,-Wl,--defsym=warm_$(part)=warm_up)
$(word 3,$(WARMING)): private HOT_CODE :=
$(WARMING):
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -s
