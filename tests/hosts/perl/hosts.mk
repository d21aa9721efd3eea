# Programs that embed the system's perl, and a library for which every perl is an unknown one.
PERL_HOSTS := $(BUILD)/hosts/perl
HOSTS += $(addprefix $(PERL_HOSTS)/,embed embed.so loader libluasamp.so)
BENCH_PROGRAMS += $(PERL_HOSTS)/malloc_count.so

system_perl = $(shell /usr/bin/perl -MConfig -e 'print $$Config{$(1)}')
EMBED_FLAGS = -isystem $(call system_perl,archlibexp)/CORE \
	$(filter-out -D_GNU_SOURCE,$(filter -D%,$(call system_perl,ccflags)))

$(BUILD)/lint/tests/hosts/perl/embed.o: TEST_FLAGS += $(EMBED_FLAGS)

$(PERL_HOSTS)/embed: tests/hosts/perl/embed.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(EMBED_FLAGS) -O2 -Wl,-E -o $@ $< -l:libperl.a -lm -ldl -lcrypt -pthread

$(PERL_HOSTS)/embed.so: tests/hosts/perl/embed.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(EMBED_FLAGS) -O2 -shared -fPIC -o $@ $< -lperl

$(PERL_HOSTS)/loader: tests/hosts/perl/loader.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -o $@ $< -ldl

$(BUILD)/no-tables/calibrator.o: preload/calibrate/perl/calibrator.c
	@mkdir -p $(@D)
	echo '{0},' >$(@D)/perl_layouts.inc
	$(COMPILE) -iquote $(@D) -fPIC -fvisibility=hidden -c -o $@ $<

$(PERL_HOSTS)/libluasamp.so: $(BUILD)/no-tables/calibrator.o \
		$(call objects,$(filter-out preload/calibrate/perl/calibrator.c,$(LIBRARY_SOURCES)))
	@mkdir -p $(@D)
	$(LINK_LIBRARY)

$(PERL_HOSTS)/malloc_count.so: tests/hosts/perl/malloc_count.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $<
