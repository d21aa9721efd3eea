/* PUC Lua's states that are not running. */
#pragma once

#include "preload/walk/walker.h"

extern const struct coroutine_reader puc_coroutines;
