# `make dist`: an archive, a .deb and an .rpm in $(DIST), which need only an old glibc. It runs on
# Debian or Ubuntu, whose static libraries go into the agent. Another .mk file here can add an archive
# to `dist-all`: it is made from the folder of its name.
DIST := $(BUILD)/dist
DIST_GLIBC := 2.17
DIST_NAME := luasamp-$(VERSION)-linux-$(ARCH)
DIST_CFLAGS ?= -O2 -fstack-protector-strong

# What is linked in, each with the Debian package that has its licence.
DIST_STATIC := dw:libdw-dev elf:libelf-dev iberty:libiberty-dev z:zlib1g-dev lzma:liblzma-dev \
	bz2:libbz2-dev zstd:libzstd-dev ncursesw:libncurses-dev tinfo:libncurses-dev
DIST_LIBS := $(foreach pair,$(DIST_STATIC),-l:lib$(firstword $(subst :, ,$(pair))).a) \
	-lm -lrt -ldl -pthread

# $(call dist_compiler,COMPILER,SYSROOT,ROOT): the C library is the sysroot's, and all else the root's.
dist_compiler = $(1) --sysroot=$(2) -B$(2)/usr/lib64/ -L$(2)/usr/lib64 -L$(2)/lib64 \
	-idirafter $(3)/usr/include -idirafter $(3)/usr/include/$(shell $(1) -print-multiarch)

# $(call dist_install,FOLDER,BUILD,VARIABLES): builds, and installs with no prefix.
dist_install = rm -rf $(1) && $(MAKE) --no-print-directory install BUILD=$(2) DESTDIR=$(1) PREFIX= \
	PERL_MODULE_DIR=share/perl5 CFLAGS='$(DIST_CFLAGS)' \
	AGENT_LIBS='$(DIST_LIBS) -Wl,-Map,$(2)/luasamp.map' $(3)

.PHONY: dist dist-all dist-always
dist:
	@command -v dpkg-query >/dev/null || { echo "make dist runs on Debian or Ubuntu" >&2; exit 1; }
	@tests/packages/need --install build dist
	@$(MAKE) $(ON_ALL_CPUS) dist-all

dist-all: $(addprefix $(DIST)/$(DIST_NAME),.tar.gz .deb .rpm)

$(DIST)/sysroot-%:
	$(call step,fetch glibc $(DIST_GLIBC) for $*)
	dist/sysroot $@ $* $(DIST_GLIBC)

# The names of system calls come from this machine's headers, which know more of them.
$(DIST)/$(DIST_NAME): $(DIST)/sysroot-$(ARCH) dist-always
	+$(MAKE) --no-print-directory BUILD=$(DIST)/$(ARCH) $(DIST)/$(ARCH)/generated/system_calls.inc -s
	+$(call dist_install,$@,$(DIST)/$(ARCH),CC='$(call dist_compiler,$(CC),$(abspath $<),)')
	dist/check $(DIST_GLIBC) $@/bin/luasamp $@/lib/*.so
	dist/notices $@/share/doc/luasamp / $(DIST)/$(ARCH)/luasamp.map $(DIST_STATIC)

$(DIST)/%.tar.gz: $(DIST)/%
	$(call step,pack $@)
	tar -czf $@ -C $(DIST) --sort=name --owner=0 --group=0 --numeric-owner --mode=go+rX,go-w $*

$(DIST)/%.deb $(DIST)/%.rpm: $(DIST)/%
	$(call step,pack $(DIST)/$*.deb and .rpm)
	dist/package $< $(VERSION) $(lastword $(subst -, ,$*)) $(DIST_GLIBC)
