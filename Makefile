# Sources are found by folder. A part with rules of its own keeps them in a .mk file beside it.
VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g

# A short line for each step: $(call step,TEXT) prints it once. V=1 prints the commands instead.
STEPS :=
ifneq ($(V),1)
.SILENT:
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
step = $(if $(findstring <$(1)>,$(STEPS)),,$(eval STEPS += <$(1)>)$(info $(1)))
endif
endif
part = $(patsubst %/,%,$(word 1,$(subst /, ,$(1)))/$(word 2,$(subst /, ,$(dir $(1)))))

# Targets that install packages go on in a second make, on every CPU unless -j says otherwise.
ON_ALL_CPUS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -DLUASAMP_VERSION='"$(VERSION)"' -I. -I$(BUILD)/generated \
	$(WARNINGS) $(CPPFLAGS)
COMPILE = $(CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP
# Walkers and calibrators are reached only through their sections' bounds, which lld would not count.
# GNU ld before 2.37 does count them, and does not know the option.
KEEP_BOUNDED = $(shell $(CC) $(LDFLAGS) -Wl,--fatal-warnings,-z,nostart-stop-gc -shared -nostdlib \
	-x c /dev/null -o $@.trial >/dev/null 2>&1 && echo ,-z,nostart-stop-gc; rm -f $@.trial)
LINK = compat/link $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,--gc-sections$(KEEP_BOUNDED)
HOT_CODE := -Wl,--script=preload/signal/warm.ld
# The library is never unloaded: timers and import slots point into it.
LINK_LIBRARY = $(LINK) -shared -Wl,-soname,libluasamp.so,-z,now,-z,nodelete,-z,defs \
	-Wl,--version-script=preload/exports.map $(HOT_CODE) \
	-o $@ $(filter %.o,$^) -ldl -pthread
LINK_AGENT = $(LINK) -Wl,--dynamic-list=agent/cmd/exports.list -o $@ $(filter %.o,$^) $(AGENT_LIBS)

include preload/arch/arch.mk
sources = $(filter-out $(FOREIGN_SOURCES),$(sort $(shell find $(1) -name '*.c' 2>/dev/null)))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

SHARED_SOURCES := $(call sources,preload/wire preload/walk)
HANDLER_SOURCES := $(SHARED_SOURCES) $(call sources,preload/signal preload/memory)
LIBRARY_SOURCES := $(call sources,preload)
COLLAPSE_SOURCES := $(call sources,collapse)
AGENT_SOURCES := $(call sources,agent) $(SHARED_SOURCES) $(COLLAPSE_SOURCES)
AGENT_LIBS := -ldw -lelf -lz -liberty -lm -ldl -pthread

PRODUCTS := $(BUILD)/luasamp $(if $(LIBRARY_SOURCES),$(BUILD)/libluasamp.so)
GENERATED :=

.PHONY: all install uninstall clean build-packages
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

include $(sort $(shell find preload agent collapse compat dist modules examples docs -name '*.mk' 2>/dev/null))
include tests/tests.mk tests/lint/lint.mk

all: $(PRODUCTS)

build-packages:
	@tests/packages/need --name build

$(BUILD)/obj/%.o: %.c | build-packages $(GENERATED)
	@mkdir -p $(@D)
	$(call step,compile $(call part,$<))
	$(COMPILE) -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -ffunction-sections -c -o $@ $<

$(BUILD)/libluasamp.so: $(call objects,$(LIBRARY_SOURCES)) preload/exports.map preload/signal/warm.ld
	$(call step,link $@)
	$(LINK_LIBRARY)

$(BUILD)/luasamp: $(call objects,$(AGENT_SOURCES)) agent/cmd/exports.list
	$(call step,link $@)
	$(LINK_AGENT)

install: all $(INSTALL_EXTRAS)
	$(call step,install in $(DESTDIR)$(PREFIX))
	install -D -m 755 $(BUILD)/luasamp "$(DESTDIR)$(PREFIX)/bin/luasamp"
	install -D -m 644 $(BUILD)/libluasamp.so "$(DESTDIR)$(PREFIX)/lib/libluasamp.so"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then PATH="$$PATH:/sbin" ldconfig; fi

uninstall:
	$(call step,uninstall from $(DESTDIR)$(PREFIX))
	rm -f $(foreach file,bin/luasamp lib/libluasamp.so $(INSTALLED_EXTRAS),"$(DESTDIR)$(PREFIX)/$(file)")

clean:
	$(call step,remove $(BUILD))
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -not -path '*/node_modules/*' -type f 2>/dev/null)
