HOSTS += $(BUILD)/hosts/filters/filtered

$(BUILD)/hosts/filters/filtered: tests/hosts/filters/filtered.c tests/hosts/attach/host.h \
		$(call objects,preload/wire/system_calls.c preload/wire/filter.c)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -g $(KEEP_FUNCTIONS) -o $@ $(filter-out %.h,$^) -pthread -lseccomp
