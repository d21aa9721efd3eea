# The handler calls these, so the lint holds them to its rules.
HANDLER_SOURCES += $(call sources,preload/arch)
