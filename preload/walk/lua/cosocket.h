/* The methods of nginx's cosockets, which are in no module. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/wire/record.h"

/* Gives "tcpsock:receive" and the like, if the heap's function is one. */
bool cosocket_name(const struct heap *heap, char name[NAME_MAX_SIZE]);
