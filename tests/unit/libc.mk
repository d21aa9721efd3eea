$(BUILD)/unit/libc_test: $(call sanitized,$(LIBC_SOURCES))
