# Programs for musl. hazards/ and attach/ hold those of the folders of the same names.
ifneq ($(MUSL_LIBRARY),)
MUSL_HOSTS := $(BUILD)/hosts/musl
MUSL_OBJECTS := $(BUILD)/obj/musl-hosts
MUSL_HOST_CC = mkdir -p $(@D) && $(MUSL_CC) $(PROJECT_FLAGS) $(MUSL_FLAGS) -O2 -g \
	-fno-optimize-sibling-calls -Wl,--eh-frame-hdr,-z,now
LACKING := $(MUSL_OBJECTS)/musl/lacking.o
musl_objects = $(patsubst tests/hosts/%.c,$(MUSL_OBJECTS)/%.o,$(1))
debian_archive = $(shell $(CC) -print-file-name=$(1))

MUSL_PLAIN := $(addprefix $(MUSL_HOSTS)/,situations hazards/successor hazards/starter \
	$(addprefix attach/,allocating awkward blocked registers_x86_64 restless))
MUSL_LUAS := $(addprefix $(MUSL_HOSTS)/,lua lua-static lua-shared luajit)
MUSL_PROGRAMS := $(MUSL_PLAIN) $(MUSL_LUAS) $(addprefix $(MUSL_HOSTS)/,steps steps-static \
	situations-static aborting hazards/hazard hazards/successor-static)
HOSTS += $(MUSL_PROGRAMS) $(MUSL_HOSTS)/attach/die_at.so

$(MUSL_OBJECTS)/%.o: tests/hosts/%.c | $(GENERATED)
	$(MUSL_HOST_CC) -include tests/hosts/musl/lacking.h -fPIC -MMD -MP -c -o $@ $<

$(MUSL_PROGRAMS): $(LACKING)
	$(MUSL_HOST_CC) $(if $(filter %-static,$@),-static) -o $@ $(filter %.c %.o,$^) $(MUSL_LINK)

$(filter-out %/situations,$(MUSL_PLAIN)): $(MUSL_HOSTS)/%: $(MUSL_OBJECTS)/%.o
$(MUSL_HOSTS)/situations $(MUSL_HOSTS)/situations-static: $(MUSL_OBJECTS)/musl/situations.o
$(MUSL_HOSTS)/hazards/successor-static: $(MUSL_OBJECTS)/hazards/successor.o
$(MUSL_HOSTS)/hazards/hazard: $(call musl_objects,tests/hosts/hazards/scenario.c \
	$(wildcard tests/hosts/hazards/scenarios/*.c))
$(MUSL_HOSTS)/steps $(MUSL_HOSTS)/steps-static: $(MUSL_OBJECTS)/musl/steps_$(ARCH).o \
	$(patsubst %.c,$(BUILD)/musl/%.o,$(filter preload/walk/native/% preload/walk/module.c \
		preload/walk/links.c preload/walk/memory.c preload/arch/stepping_%,$(LIBRARY_SOURCES)))

$(MUSL_HOSTS)/attach/die_at.so: $(BUILD)/hosts/attach/die_at.so
	mkdir -p $(@D) && cp $< $@

$(MUSL_LUAS) $(MUSL_HOSTS)/aborting: tests/hosts/musl/interpreter.c
$(MUSL_HOSTS)/lua $(MUSL_HOSTS)/lua-static: MUSL_LINK = $(LUA_INCLUDES) -Wl,-E \
	-Wl,--whole-archive $(call debian_archive,liblua5.4.a) -Wl,--no-whole-archive
$(MUSL_HOSTS)/luajit: MUSL_LINK = -isystem /usr/include/luajit-2.1 -Wl,-E \
	-Wl,--whole-archive $(call debian_archive,libluajit-5.1.a) -Wl,--no-whole-archive
$(MUSL_HOSTS)/lua-shared $(MUSL_HOSTS)/aborting: $(MUSL_HOSTS)/liblua.so
$(MUSL_HOSTS)/lua-shared: MUSL_LINK = $(LUA_INCLUDES) -L$(@D) -llua -Wl,-rpath,'$$ORIGIN'
$(MUSL_HOSTS)/aborting: $(MUSL_OBJECTS)/musl/aborting.o
$(MUSL_HOSTS)/aborting: MUSL_LINK = $(LUA_INCLUDES) -L$(@D) -llua -Wl,-rpath,'$$ORIGIN'

$(MUSL_HOSTS)/liblua.so: $(MUSL_OBJECTS)/musl/streams.o $(LACKING)
	$(MUSL_HOST_CC) -shared -o $@ $^ -Wl,-Bsymbolic,--wrap=stdin,--wrap=stdout,--wrap=stderr \
		-Wl,--whole-archive $(call debian_archive,liblua5.4.a) -Wl,--no-whole-archive

$(BUILD)/lint/tests/hosts/musl/%.o: TEST_FLAGS += $(LUA_INCLUDES) -isystem $(MUSL_HEADERS)
endif
