HAZARDS := $(BUILD)/hosts/hazards
HAZARD_FLAGS = $(PROJECT_FLAGS) -O2 -g -fno-optimize-sibling-calls
HAZARD_PLUGINS := $(addprefix $(HAZARDS)/,twin_a.so twin_b.so exceptions.so unwinding_x86_64.so \
	early_thread.so tripwire.so chain.so)
HAZARD_HOSTS := $(HAZARD_PLUGINS) \
	$(addprefix $(HAZARDS)/,hazard own_malloc sanitized successor successor-static subreaper confine \
		starter crowd resetter_x86_64 successor-musl lookalike-musl exit-32 embedder-sanitized)
HOSTS += $(HAZARD_HOSTS)

hazard_objects = $(patsubst tests/hosts/hazards/%.c,$(BUILD)/obj/hazards/%.o,$(1))

$(HAZARD_HOSTS): | $(HAZARDS)
$(HAZARDS):
	@mkdir -p $@

$(BUILD)/obj/hazards/%.o: tests/hosts/hazards/%.c
	@mkdir -p $(@D)
	$(CC) $(HAZARD_FLAGS) -MMD -MP -c -o $@ $<

$(HAZARDS)/hazard: $(call hazard_objects,$(wildcard tests/hosts/hazards/scenarios/*.c))
$(HAZARDS)/own_malloc: $(BUILD)/obj/hazards/own_malloc.o
$(HAZARDS)/sanitized: $(call hazard_objects,tests/hosts/hazards/scenarios/threads.c)
$(HAZARDS)/sanitized: HOST_FLAGS := -fsanitize=address
$(addprefix $(HAZARDS)/,hazard own_malloc sanitized): $(BUILD)/obj/hazards/scenario.o
	$(CC) $(HOST_FLAGS) -o $@ $^ -Wl,-z,now,--enable-new-dtags,-rpath,'$$ORIGIN' -pthread -ldl -lrt

$(addprefix $(HAZARDS)/,successor subreaper starter crowd resetter_x86_64): $(HAZARDS)/%: \
		$(BUILD)/obj/hazards/%.o
	$(CC) -o $@ $^ -pthread

$(HAZARDS)/lookalike-musl: tests/hosts/hazards/lookalike.c
$(HAZARDS)/successor-musl $(HAZARDS)/lookalike-musl: tests/hosts/hazards/successor.c
	musl-gcc -O2 -g -Wl,--eh-frame-hdr,-E -o $@ $^

$(HAZARDS)/exit-32: tests/hosts/hazards/exit_32.s
	$(CC) -m32 -nostdlib -pie -o $@ $<

$(HAZARDS)/embedder-sanitized: tests/hosts/hazards/embedder.c
	$(CC) $(HAZARD_FLAGS) -fsanitize=address -o $@ $< -llua5.4

$(HAZARDS)/confine: $(BUILD)/obj/hazards/confine.o
	$(CC) -o $@ $^ -lseccomp

$(HAZARDS)/successor-static: $(BUILD)/obj/hazards/successor.o
	$(CC) -static -o $@ $^

$(HAZARDS)/twin_a.so: PLUGIN_FLAGS := -DTWIN=twin_a -DFRAME_SIZE=200
$(HAZARDS)/twin_b.so: PLUGIN_FLAGS := -DTWIN=twin_b -DFRAME_SIZE=2000
$(HAZARDS)/twin_%.so: tests/hosts/hazards/plugins/twin.c
	$(CC) $(HAZARD_FLAGS) -fPIC -shared -o $@ $< $(PLUGIN_FLAGS)

$(HAZARDS)/chain.so: tests/hosts/hazards/plugins/chain.c
	$(CC) $(HAZARD_FLAGS) -fPIC -shared -DLOWEST -o $(@D)/libchain_lowest.so $< -ldl
	$(CC) $(HAZARD_FLAGS) -fPIC -shared -DMIDDLE -o $(@D)/libchain_middle.so $< -L$(@D) \
		-lchain_lowest -Wl,-z,now,-rpath,'$$ORIGIN'
	$(CC) $(HAZARD_FLAGS) -fPIC -shared -o $@ $< -L$(@D) -lchain_middle -Wl,-rpath,'$$ORIGIN'

$(HAZARDS)/unwinding_x86_64.so: PLUGIN_FLAGS := -lunwind-x86_64 -lunwind
$(HAZARDS)/tripwire.so: PLUGIN_FLAGS := -fno-builtin -Wl,-z,now
$(HAZARDS)/%.so: tests/hosts/hazards/plugins/%.c
	$(CC) $(HAZARD_FLAGS) -fPIC -shared -o $@ $< $(PLUGIN_FLAGS) -pthread

$(HAZARDS)/%.so: tests/hosts/hazards/plugins/%.cc
	$(CXX) -O2 -g -Wall -Wextra -fPIC -shared -o $@ $<

# The library as it runs on glibc before 2.35, with a sidecar beside it.
OLD_GLIBC := $(HAZARDS)/old-glibc
HOSTS += $(OLD_GLIBC)/libluasamp.so

$(BUILD)/obj/old-glibc/start_glibc.o: preload/libc/start_glibc.c
	@mkdir -p $(@D)
	$(COMPILE) -DWITHOUT_FIND_OBJECT -fPIC -fvisibility=hidden -c -o $@ $<

$(OLD_GLIBC)/libluasamp.so: $(BUILD)/obj/old-glibc/start_glibc.o $(BUILD)/luasamp \
		$(call objects,$(filter-out preload/libc/start_glibc.c,$(LIBRARY_SOURCES)))
	@mkdir -p $(@D)
	cp $(BUILD)/luasamp $(@D)
	$(LINK_LIBRARY)
