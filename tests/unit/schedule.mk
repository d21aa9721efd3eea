$(BUILD)/unit/schedule_test: $(call sanitized,preload/signal/schedule.c preload/signal/backlog.c)
