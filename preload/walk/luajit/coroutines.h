/* LuaJIT's states that are not running. */
#pragma once

#include "preload/walk/walker.h"

extern const struct coroutine_reader luajit_coroutines;
