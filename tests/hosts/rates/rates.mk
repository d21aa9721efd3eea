RATES_HOSTS := $(addprefix $(BUILD)/hosts/rates/,busy busy-static forbid_perf paced switches)
HOSTS += $(RATES_HOSTS)
BENCH_PROGRAMS += $(BUILD)/hosts/rates/busy $(BUILD)/hosts/rates/forbid_perf

$(BUILD)/hosts/rates/busy $(BUILD)/hosts/rates/busy-static: tests/hosts/rates/busy.c
$(BUILD)/hosts/rates/forbid_perf: tests/hosts/rates/forbid_perf.c
$(BUILD)/hosts/rates/paced: tests/hosts/rates/paced.c
$(BUILD)/hosts/rates/switches: tests/hosts/rates/switches.c

$(RATES_HOSTS): tests/hosts/attach/host.h
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -g -fno-optimize-sibling-calls $(if $(filter %-static,$@),-static) \
		-o $@ $(filter %.c,$^) -pthread
