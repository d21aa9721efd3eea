# The agent and the library with wire version 1, that of the first release.
VERSION_1 := $(BUILD)/hosts/version-1
VERSIONED := $(shell grep -lE 'WIRE_VERSION' $(sort $(LIBRARY_SOURCES) $(AGENT_SOURCES)))
HOSTS += $(VERSION_1)/luasamp $(VERSION_1)/libluasamp.so

version_1 = $(call objects,$(filter-out $(VERSIONED),$(1))) \
	$(patsubst %.c,$(BUILD)/version-1/%.o,$(filter $(VERSIONED),$(1)))

$(BUILD)/version-1/wire_version.h:
	@mkdir -p $(@D)
	echo '#define WIRE_VERSION 1u' >$@

$(BUILD)/version-1/%.o: %.c $(BUILD)/version-1/wire_version.h | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -iquote $(BUILD)/version-1 -g0 -fPIC -fvisibility=hidden -c -o $@ $<

$(VERSION_1)/libluasamp.so: $(call version_1,$(LIBRARY_SOURCES))
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -s

$(VERSION_1)/luasamp: $(call version_1,$(AGENT_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -s -o $@ $^ $(AGENT_LIBS)
