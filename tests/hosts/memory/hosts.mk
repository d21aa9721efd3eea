MEMORY_HOSTS := $(BUILD)/hosts/memory
HOSTS += $(addprefix $(MEMORY_HOSTS)/,states-lua states-luajit native.so)

memory_flags_states-lua = $(LUA_INCLUDES) -llua5.4
memory_flags_states-luajit = -isystem /usr/include/luajit-2.1 -l:libluajit-5.1.so.2
memory_flags_native.so = $(LUA_INCLUDES) -shared -fPIC

$(BUILD)/lint/tests/hosts/memory/%.o: TEST_FLAGS += $(LUA_INCLUDES)

$(MEMORY_HOSTS)/states-lua $(MEMORY_HOSTS)/states-luajit: tests/hosts/memory/states.c
$(MEMORY_HOSTS)/native.so: tests/hosts/memory/native.c
$(addprefix $(MEMORY_HOSTS)/,states-lua states-luajit native.so):
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -g -o $@ $(filter %.c,$^) $(memory_flags_$(@F))
