# measure.c embeds the probe's text, which the compiler does not list as a dependency.
$(foreach kind,obj sanitized,$(BUILD)/$(kind)/agent/runtime/perl/measure.o): agent/runtime/perl/probe.h
