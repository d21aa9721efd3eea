# `make dist`: an archive, a .deb and an .rpm in $(DIST), which need only an old glibc.
# `make dist-arm64` cross-builds the same. Another .mk file here can add an archive to `dist-all`: it
# is made from the folder of its name.
DIST := $(BUILD)/dist
DIST_GLIBC := 2.17
DIST_STEM := luasamp-$(VERSION)-linux
DIST_NAME := $(DIST_STEM)-$(ARCH)
DIST_CFLAGS ?= -O2 -fstack-protector-strong

# What is linked in, each with its package. These are Debian 12's on any machine: 13's libdw.a is
# incomplete, and its other libraries call functions that are too new.
DIST_STATIC := dw:libdw-dev elf:libelf-dev iberty:libiberty-dev z:zlib1g-dev lzma:liblzma-dev \
	bz2:libbz2-dev ncursesw:libncurses-dev tinfo:libncurses-dev
# On arm64, Debian 12's libunwind rejects signed return addresses.
unwind_release = $(if $(filter aarch64,$(1)),trixie,bookworm)

# Each of these takes a CPU.
dist_sysroot = $(abspath $(DIST))/inputs/$(1)/glibc
dist_root = $(abspath $(DIST))/inputs/$(1)/static
dist_unwind = $(abspath $(DIST))/inputs/$(1)/unwind
dist_unpack = DEBIAN_ARCH=$(subst x86_64,amd64,$(1:aarch64=arm64)) tests/arm64/unpack
dist_libs = $(foreach pair,$(DIST_STATIC),$(call dist_archive,$(1),$(firstword $(subst :, ,$(pair))))) \
	-lm -lrt -ldl -pthread
dist_archive = $(call dist_root,$(1))/usr/lib/$(1)-linux-gnu/lib$(2).a
dist_cc = $(if $(filter $(ARCH),$(1)),$(CC),$(1)-linux-gnu-gcc)
# The last headers are for curl's, which are the same for every CPU.
dist_compiler = $(call dist_cc,$(1)) --sysroot=$(call dist_sysroot,$(1)) \
	-nostdinc -iwithprefix include -B$(call dist_sysroot,$(1))/usr/lib64/ \
	$(addprefix -L$(call dist_sysroot,$(1)),/usr/lib64 /lib64) \
	$(foreach root,$(call dist_sysroot,$(1)) $(call dist_unwind,$(1)) $(call dist_root,$(1)), \
		-idirafter $(root)/usr/include -idirafter $(root)/usr/include/$(1)-linux-gnu) \
	-idirafter /usr/include/$(ARCH)-linux-gnu

DIST_LIBS = $(call dist_libs,$(ARCH))
DIST_ROOTS = $(call dist_unwind,$(ARCH)):$(call dist_root,$(ARCH)):/

.PHONY: dist dist-arm64 dist-all dist-all-arm64 dist-always
dist dist-arm64:
	@command -v apt-get >/dev/null || { echo "make $@ runs on Debian" >&2; exit 1; }
	@tests/packages/need --install build dist $(if $(filter %-arm64,$@),arm64-dist)
	@$(MAKE) $(ON_ALL_CPUS) $(@:dist%=dist-all%)

dist-all: $(addprefix $(DIST)/$(DIST_NAME),.tar.gz .deb .rpm)
dist-all-arm64: $(addprefix $(DIST)/$(DIST_STEM)-aarch64,.tar.gz .deb .rpm)

$(DIST)/inputs/%/glibc:
	$(call step,fetch glibc $(DIST_GLIBC) for $*)
	dist/sysroot $@ $* $(DIST_GLIBC)

DIST_FOREIGN := $(patsubst %,$(DIST)/$(DIST_STEM)-%,$(filter-out $(ARCH),$(PORTED)))
$(DIST_FOREIGN): $(BUILD)/luasamp
$(DIST_FOREIGN): private CROSSING = GENERATOR=$(BUILD)/luasamp -o $(BUILD)/luasamp

# The names of system calls come from the usual headers, which know more of them.
$(DIST)/$(DIST_NAME) $(DIST_FOREIGN): $(DIST)/$(DIST_STEM)-%: $(DIST)/inputs/%/glibc dist-always
	rm -rf $@ $@.tar.gz $@.deb $@.rpm
	DEBIAN_RELEASE=bookworm $(call dist_unpack,$*) $(call dist_root,$*) \
		$(sort $(foreach pair,$(DIST_STATIC),$(lastword $(subst :, ,$(pair)))))
	DEBIAN_RELEASE=$(call unwind_release,$*) $(call dist_unpack,$*) $(call dist_unwind,$*) libunwind-dev
	$(MAKE) -s BUILD=$(DIST)/$* CC='$(call dist_cc,$*)' $(DIST)/$*/generated/system_calls.inc
	$(MAKE) --no-print-directory install BUILD=$(DIST)/$* DESTDIR=$@ PREFIX= $(CROSSING) \
		PERL_MODULE_DIR=share/perl5 CC='$(call dist_compiler,$*)' CFLAGS='$(DIST_CFLAGS)' \
		LIBUNWIND=$(call dist_unwind,$*)/usr/lib/$*-linux-gnu/libunwind-$*.so.8 \
		AGENT_LIBS='$(call dist_libs,$*) -Wl,-Map,$(DIST)/$*/luasamp.map'
	dist/check $(DIST_GLIBC) $@/bin/luasamp $@/lib/*.so
	dist/notices $@/share/doc/luasamp $(call dist_unwind,$*):$(call dist_root,$*) \
		$(DIST)/$*/luasamp.map $(DIST_STATIC)

$(DIST)/%.tar.gz: $(DIST)/%
	$(call step,pack $@)
	tar -czf $@ -C $(DIST) --sort=name --owner=0 --group=0 --numeric-owner --mode=go+rX,go-w $*

$(DIST)/%.deb $(DIST)/%.rpm: $(DIST)/%
	$(call step,pack $(DIST)/$*.deb and .rpm)
	dist/package $< $(VERSION) $(lastword $(subst -, ,$*)) $(DIST_GLIBC)
