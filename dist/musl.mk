# An archive for systems without glibc, such as Alpine. No package offers libdw for musl, so it is the
# usual archive with its agent linked anew: statically, with this machine's glibc.
ifneq ($(wildcard preload/libc/musl_$(ARCH).c),)
DIST_MUSL_NAME := luasamp-$(VERSION)-linux-musl-$(ARCH)
DIST_MUSL_MAP := $(DIST)/$(ARCH)/luasamp-static.map

dist-all: $(DIST)/$(DIST_MUSL_NAME).tar.gz

$(DIST)/$(DIST_MUSL_NAME): $(DIST)/$(DIST_NAME) dist/musl_static.c
	$(call step,link a static agent)
	test -e $</lib/libluasamp-musl.so || { echo "make dist needs musl-gcc" >&2; exit 1; }
	rm -rf $@ && cp -a $< $@ && rm -r $@/share/doc/luasamp/licences
	$(CC) $(PROJECT_FLAGS) $(DIST_CFLAGS) -fPIE -c -o $(DIST)/$(ARCH)/musl_static.o dist/musl_static.c
	$(LINK) -static-pie -Wl,--fatal-warnings,--strip-debug,-Map,$(DIST_MUSL_MAP) -o $@/bin/luasamp \
		-Wl,--wrap=getpwuid,--wrap=iconv_open,--wrap=dlopen,--wrap=dlsym,--wrap=dlerror \
		$(DIST)/$(ARCH)/musl_static.o $(AGENT_SOURCES:%.c=$(DIST)/$(ARCH)/obj/%.o) $(DIST_LIBS)
	dist/notices $@/share/doc/luasamp $(DIST_ROOTS) $(DIST_MUSL_MAP) $(DIST_STATIC) c:libc6-dev
	cat dist/musl.notice >>$@/share/doc/luasamp/NOTICE
endif
