/* The report of `luasamp latency`. */
#pragma once

#include "agent/sink/latency/timings.h"

#include <stdio.h>

/* Of timings that have calls, ended or not. `lost` is how many records never reached them. */
void latency_print(const struct timings *timings, const struct options *options, uint64_t lost,
                   FILE *out);
