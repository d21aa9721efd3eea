LUAJIT_UNITS := $(filter $(BUILD)/unit/luajit_%,$(UNITS))
$(LUAJIT_UNITS): $(call sanitized,$(call sources,tests/unit/luajit tests/unit/rig preload/calibrate/luajit))
$(LUAJIT_UNITS): UNIT_LIBS := -rdynamic -l:libluajit-5.1.so.2
