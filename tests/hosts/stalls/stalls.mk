HOSTS += $(addprefix $(BUILD)/hosts/stalls/,lua5.4/pause.so luajit/pause.so)

$(BUILD)/hosts/stalls/lua5.4/pause.so $(BUILD)/lint/tests/hosts/stalls/pause.o: \
	TEST_FLAGS = -isystem /usr/include/lua5.4
$(BUILD)/hosts/stalls/luajit/pause.so: TEST_FLAGS = -isystem /usr/include/luajit-2.1

$(BUILD)/hosts/stalls/%/pause.so: tests/hosts/stalls/pause.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(TEST_FLAGS) -O2 -g -shared -fPIC -o $@ $<
