# The CPU that the compiler builds for. A source whose name ends in another CPU's is left out.
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
PORTED := $(patsubst preload/arch/cpu_%.h,%,$(wildcard preload/arch/cpu_*.h))
FOREIGN_SOURCES := $(foreach other,$(filter-out $(ARCH),$(PORTED)),%_$(other).c)

ifeq ($(filter $(ARCH),$(PORTED))$(filter clean uninstall,$(MAKECMDGOALS)),)
$(error luasamp has not been ported to $(ARCH): it builds for $(PORTED))
endif
