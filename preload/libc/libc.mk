# Of the sources here that are named for a C library, the agent and libluasamp.so take glibc's.
MUSL_SOURCES := $(filter preload/libc/%,$(LIBRARY_SOURCES))
MUSL_SOURCES := $(foreach source,$(MUSL_SOURCES),$(if $(findstring musl,$(source)),$(source)))
LIBRARY_SOURCES := $(filter-out $(MUSL_SOURCES),$(LIBRARY_SOURCES))
LIBC_SOURCES := $(filter preload/libc/%,$(LIBRARY_SOURCES))
# All but the start are async-signal-safe, and serve the agent too.
LIBC_SAFE_SOURCES := $(filter-out preload/libc/start_%,$(LIBC_SOURCES))
HANDLER_SOURCES += $(LIBC_SAFE_SOURCES)
AGENT_SOURCES += $(LIBC_SAFE_SOURCES)

# libluasamp-musl.so is built where there is a compiler for it. `make MUSL_CC=` leaves it out.
MUSL_CC ?= $(if $(filter $(ARCH)-%,$(shell musl-gcc -dumpmachine 2>/dev/null)),musl-gcc)
MUSL_LOADER := /lib/ld-musl-$(ARCH).so.1
MUSL_PORT := $(wildcard preload/libc/musl_$(ARCH).c)
MUSL_LIBRARY := $(if $(and $(MUSL_PORT),$(MUSL_CC)),$(BUILD)/libluasamp-musl.so)
PROJECT_FLAGS += $(if $(MUSL_PORT),,-DLIBC_HAS_MUSL_PORT=false)
INSTALLED_EXTRAS += lib/libluasamp-musl.so

ifneq ($(MUSL_LIBRARY),)
PRODUCTS += $(MUSL_LIBRARY)
INSTALL_EXTRAS += install-musl

MUSL_LIBRARY_SOURCES := $(filter-out %_glibc.c,$(LIBRARY_SOURCES)) $(MUSL_SOURCES)
GLIBC_MINOR := $(shell echo __GLIBC_MINOR__ | $(CC) -E -P -include features.h - | tail -n 1)
# The kernel's headers and libunwind's are among glibc's.
MUSL_FLAGS := -DSIBLING_GLIBC_MINOR=$(GLIBC_MINOR) -idirafter /usr/include \
	-idirafter /usr/include/$(shell $(MUSL_CC) -print-multiarch)
# With descriptors, reaching a thread's variable spoils no register, so the hooks keep no frame.
MUSL_COMPILE = $(MUSL_CC) $(PROJECT_FLAGS) $(MUSL_FLAGS) $(CFLAGS) -MMD -MP -mtls-dialect=gnu2

$(BUILD)/musl/%.o: %.c | build-packages $(GENERATED)
	@mkdir -p $(@D)
	$(call step,compile the library for musl)
	$(MUSL_COMPILE) -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -ffunction-sections -c -o $@ $<

# musl takes this name for its own. glibc finds itself by it, so the library can say what is wrong.
$(BUILD)/musl/libc.so.6:
	@mkdir -p $(@D)
	ln -sf $(MUSL_LOADER) $@

$(MUSL_LIBRARY): private override CC = $(MUSL_CC)
$(MUSL_LIBRARY): $(MUSL_LIBRARY_SOURCES:%.c=$(BUILD)/musl/%.o) preload/exports.map \
		preload/signal/warm.ld | $(BUILD)/musl/libc.so.6
	$(call step,link $@)
	$(LINK_LIBRARY) -Wl,-soname,$(@F),--eh-frame-hdr,--entry=luasamp_calibrate \
		-L$(BUILD)/musl -l:libc.so.6

.PHONY: install-musl
install-musl: $(MUSL_LIBRARY)
	install -D -m 644 $< "$(DESTDIR)$(PREFIX)/lib/$(<F)"

# `make lint` reads the files for musl with its headers, and compiles all others against them too.
MUSL_HEADERS = $(dir $(lastword $(shell $(MUSL_CC) -M -include features.h -x c /dev/null)))
$(MUSL_SOURCES:%.c=$(BUILD)/lint/%.o): TEST_FLAGS += -isystem $(MUSL_HEADERS)
LINT_EXTRAS += lint-musl

.PHONY: lint-musl
lint-musl: | $(GENERATED)
	$(MUSL_CC) $(PROJECT_FLAGS) $(MUSL_FLAGS) -Werror -fsyntax-only $(MUSL_LIBRARY_SOURCES)
endif
