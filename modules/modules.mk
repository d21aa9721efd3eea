# luasamp.lua and Luasamp.pm go where the interpreters of PREFIX look. LuaJIT looks where 5.1 does.
LUA_MODULES := $(foreach version,5.1 5.2 5.3 5.4 5.5,share/lua/$(version)/luasamp.lua)
perl_folders = $(filter $(PREFIX)/%,$(call perl_config,vendorlib) $(call perl_config,sitelib))
PERL_MODULE_DIR ?= $(patsubst $(PREFIX)/%,%,$(firstword $(perl_folders) lib/perl5))

INSTALL_EXTRAS += install-modules
INSTALLED_EXTRAS += $(LUA_MODULES) $(PERL_MODULE_DIR)/Luasamp.pm
LINT_EXTRAS += lint-modules

.PHONY: install-modules lint-modules
install-modules:
	for file in $(LUA_MODULES); do \
		install -D -m 644 modules/luasamp.lua "$(DESTDIR)$(PREFIX)/$$file" || exit; done
	install -D -m 644 modules/Luasamp.pm "$(DESTDIR)$(PREFIX)/$(PERL_MODULE_DIR)/Luasamp.pm"

lint-modules:
	luacheck -q modules
	perlcritic --quiet modules
