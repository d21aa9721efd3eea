/* nginx's ngx.exit, ngx.exec and ngx.redirect yield, and the coroutine is never resumed. */
#pragma once

#include "preload/walk/luajit/stack.h"

/* Whether the function in which a coroutine has yielded is one of those. `is_yield` says that it is
 * coroutine.yield. */
bool luajit_has_exited(const struct luajit *vm, const struct luajit_cursor *cursor, bool is_yield);
