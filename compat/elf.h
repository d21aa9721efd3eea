/* The flag of a position-independent executable. */
#pragma once

#include_next <elf.h>

#ifndef DF_1_PIE
#define DF_1_PIE 0x08000000
#endif
