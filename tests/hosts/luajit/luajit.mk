# Programs that embed LuaJIT, and Debian's two interpreters, of which only one can be installed.
LUAJIT_HOSTS := $(BUILD)/hosts/luajit
LUAJIT_PACKAGES := $(addprefix $(LUAJIT_HOSTS)/,luajit luajit2)
HOSTS += $(addprefix $(LUAJIT_HOSTS)/,exporting sealed embed.so) $(LUAJIT_PACKAGES)
BENCH_PROGRAMS += $(LUAJIT_PACKAGES)

$(LUAJIT_HOSTS)/exporting: EXPORTS := -Wl,-E
$(LUAJIT_HOSTS)/exporting $(LUAJIT_HOSTS)/sealed: tests/hosts/luajit/embed.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -s $(EXPORTS) -o $@ $< -l:libluajit-5.1.a -lm -ldl -pthread

$(LUAJIT_HOSTS)/embed.so: tests/hosts/luajit/embed.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $< -l:libluajit-5.1.so.2 -pthread

# Where there is no such package to be had, the tests that need it are skipped.
$(LUAJIT_PACKAGES):
	@mkdir -p $@.package
	cd $@.package && if apt-get download -qq -o APT::Sandbox::User="$$(id -un)" $(@F) 2>/dev/null; \
		then dpkg -x *.deb . && mv usr/bin/luajit $(abspath $@); fi
	@rm -rf $@.package
