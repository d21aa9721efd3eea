# The C library that is built for: of the sources here, only those that end in its name count.
LIBC ?= glibc
LIBC_SOURCES := $(wildcard preload/libc/*_$(LIBC).c)
# All but the start are async-signal-safe, and serve the agent too.
LIBC_SAFE_SOURCES := $(filter-out preload/libc/start_%,$(LIBC_SOURCES))

ifeq ($(LIBC_SOURCES),)
$(error luasamp has not been ported to $(LIBC))
endif

LIBRARY_SOURCES := $(filter-out preload/libc/%,$(LIBRARY_SOURCES)) $(LIBC_SOURCES)
HANDLER_SOURCES += $(LIBC_SAFE_SOURCES)
AGENT_SOURCES += $(LIBC_SAFE_SOURCES)
