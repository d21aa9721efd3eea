# The cross build, against Debian 13's arm64 packages. `make arm64` leaves it in $(BUILD)/arm64, for
# tests/arm64/guest. `make test` only compiles and links it, without optimisation.
ARM64_SYSROOT = $(TEST_CACHE)/arm64/sysroot
ARM64_LIBRARIES = $(ARM64_SYSROOT)/usr/lib/aarch64-linux-gnu
ARM64_PACKAGES := libc6-dev libunwind-dev libdw-dev libelf-dev libiberty-dev zlib1g-dev libncurses-dev
# curl's headers are the same for every CPU, and its arm64 package needs dozens of others.
ARM64_HEADERS = -isystem $(ARM64_SYSROOT)/usr/include/aarch64-linux-gnu \
	-isystem $(ARM64_SYSROOT)/usr/include -idirafter /usr/include/$(ARCH)-linux-gnu
ARM64_CC = aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSROOT) -nostdinc -iwithprefix include \
	$(ARM64_HEADERS) -B$(ARM64_LIBRARIES)/ -L$(ARM64_LIBRARIES) -Wl,-rpath-link,$(ARM64_LIBRARIES)
ARM64_CFLAGS := -O2 -g1 -mbranch-protection=standard -Werror
ARM64_MAKE = $(MAKE) --no-print-directory $(if $(V),,-s) CC='$(ARM64_CC)'
arm64_products = $(ARM64_MAKE) BUILD=$(1) $(1)/luasamp $(1)/libluasamp.so

TEST_SETUP += $(if $(TIER),arm64-check,arm64-hosts)

.PHONY: arm64 arm64-check arm64-sysroot arm64-hosts guest-hosts
arm64-sysroot:
	@tests/arm64/unpack $(ARM64_SYSROOT) $(ARM64_PACKAGES)

arm64: arm64-sysroot
	$(call step,build for arm64)
	+@$(call arm64_products,$(BUILD)/arm64) CFLAGS='$(ARM64_CFLAGS)'

arm64-check: arm64-sysroot
	$(call step,compile for arm64)
	+@$(call arm64_products,$(BUILD)/arm64-check) CFLAGS='-O0 -pipe -Werror'

# What the guest's tests run, most of it by the rules for this CPU's hosts.
ARM64_INTERPRETERS = $(TEST_CACHE)/arm64/interpreters/usr/lib/aarch64-linux-gnu
arm64-hosts: arm64
	@tests/packages/need --install guest
	@tests/arm64/unpack $(TEST_CACHE)/arm64/interpreters liblua5.4-dev libluajit-5.1-dev libperl5.40
	+@$(ARM64_MAKE) BUILD=$(BUILD)/arm64 CFLAGS='$(ARM64_CFLAGS)' guest-hosts \
		CPPFLAGS='$(CPPFLAGS) -L$(ARM64_INTERPRETERS) -mbranch-protection=standard' PERL=/usr/bin/perl \
		NAP_PERL_FLAGS='$$(filter-out -D_GNU_SOURCE,$$(PERL_DEFINES)) -isystem $(ARM64_INTERPRETERS)/perl/5.40/CORE'

guest-hosts: $(addprefix $(BUILD)/hosts/,steps borrow hazard hidden-lua attach/awkward attach/blocked \
	latency/lua5.4 latency/luajit-5.1 $(foreach kind,lua5.4 luajit perl,offcpu/$(kind)/nap.so))

$(BUILD)/hosts/agent.a: $(call objects,$(filter-out agent/cmd/%,$(AGENT_SOURCES)))
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) qcsT $@ $^

$(BUILD)/hosts/steps: GUEST_FLAGS = -Wl,-z,lazy
$(BUILD)/hosts/borrow: GUEST_FLAGS = -Wl,--wrap=ptrace
$(BUILD)/hosts/steps $(BUILD)/hosts/borrow: $(BUILD)/hosts/%: tests/arm64/%_aarch64.c $(BUILD)/hosts/agent.a
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) $(LDFLAGS) $(GUEST_FLAGS) -o $@ $^ $(AGENT_LIBS)

$(BUILD)/hosts/hazard: tests/hosts/hazards/scenario.c \
		$(filter-out %_x86_64.c,$(wildcard tests/hosts/hazards/scenarios/*.c))
	@mkdir -p $(@D)
	$(CC) $(HAZARD_FLAGS) -o $@ $^ -Wl,-z,now -pthread -ldl

$(BUILD)/hosts/hidden-lua: tests/hosts/lua/bare.c tests/hosts/lua/main.h
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(LUA_INCLUDES) -O2 -s -o $@ $< -l:liblua5.4.a -lm -ldl

# `make lint` gives arm64's own files to its compiler.
$(BUILD)/lint/%_aarch64.o: private COMPILE = $(ARM64_CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP
$(BUILD)/lint/%_aarch64.o: private TIDY_FLAGS = --target=aarch64-linux-gnu -nostdlibinc $(ARM64_HEADERS)
$(patsubst %.c,$(BUILD)/lint/%.o,$(shell find preload agent tests -name '*_aarch64.c')): | arm64-sysroot
