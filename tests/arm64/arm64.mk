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
arm64_make = $(MAKE) --no-print-directory BUILD=$(1) CC='$(ARM64_CC)' CFLAGS='$(2) -Werror' \
	$(1)/luasamp $(1)/libluasamp.so

.PHONY: arm64 arm64-check arm64-sysroot
arm64-sysroot:
	@tests/arm64/unpack $(ARM64_SYSROOT) $(ARM64_PACKAGES)

arm64: arm64-sysroot
	$(call step,build for arm64)
	+@$(call arm64_make,$(BUILD)/arm64,-O2 -g1 -mbranch-protection=standard) $(if $(V),,-s)

arm64-check: arm64-sysroot
	$(call step,compile for arm64)
	+@$(call arm64_make,$(BUILD)/arm64-check,-O0 -pipe) $(if $(V),,-s)

# `make lint` gives arm64's own files to its compiler.
$(BUILD)/lint/%_aarch64.o: private COMPILE = $(ARM64_CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP
$(BUILD)/lint/%_aarch64.o: private TIDY_FLAGS = --target=aarch64-linux-gnu -nostdlibinc $(ARM64_HEADERS)
$(patsubst %.c,$(BUILD)/lint/%.o,$(shell find preload agent tests -name '*_aarch64.c')): | arm64-sysroot
