/* The pattern of a running match: of LuaJIT's string functions, or of ngx.re. */
#pragma once

#include "preload/walk/luajit/top.h"

/* For the innermost C frame of a sample, with the cursor on its innermost frame. */
void luajit_add_pattern(const struct luajit *vm, const struct luajit_activation *activation,
                        const struct luajit_cursor *cursor);
