# Programs that embed Lua 5.4 in each way there is.
LUA_HOSTS := $(BUILD)/hosts/lua
LUA_INCLUDES := -isystem /usr/include/lua5.4
HOSTS += $(addprefix $(LUA_HOSTS)/,static stripped unindexed hidden dynamic cxx static-cxx embed.so loader services)

BUILD_AS_CXX = $(CXX) -I. $(LUA_INCLUDES) -DSOURCE='"$<"' -O2 -g -o $@ tests/hosts/lua/as_cxx.cc

lua_link_static := -Wl,-E -l:liblua5.4.a
lua_link_stripped := $(lua_link_static) -s
lua_link_hidden := -l:liblua5.4.a
lua_link_dynamic := -llua5.4
lua_link_cxx := -llua5.4-c++
lua_link_static-cxx := -Wl,-E -l:liblua5.4-c++.a
lua_link_embed.so := -shared -fPIC -llua5.4

$(BUILD)/lint/tests/hosts/lua/%.o: TEST_FLAGS += $(LUA_INCLUDES)

$(addprefix $(LUA_HOSTS)/,static stripped hidden dynamic embed.so): tests/hosts/lua/embed.c \
		tests/hosts/lua/main.h
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(LUA_INCLUDES) -O2 -g -o $@ $< $(lua_link_$(@F)) -lm -ldl

$(LUA_HOSTS)/cxx $(LUA_HOSTS)/static-cxx: tests/hosts/lua/embed.c tests/hosts/lua/main.h \
		tests/hosts/lua/as_cxx.cc
	@mkdir -p $(@D)
	$(BUILD_AS_CXX) $(lua_link_$(@F))

# As clang leaves its DWARF.
$(LUA_HOSTS)/unindexed: $(LUA_HOSTS)/static
	objcopy --remove-section .debug_aranges $< $@

$(LUA_HOSTS)/loader: tests/hosts/perl/loader.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -o $@ $< -ldl

$(LUA_HOSTS)/services: tests/hosts/lua/services.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(LUA_INCLUDES) -O2 -o $@ $< $(lua_link_static) -lm -ldl -pthread
