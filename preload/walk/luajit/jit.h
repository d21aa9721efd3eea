/* Reading why code is not compiled, for `luasamp jit`. Nothing here writes to the VM.
 *
 * A loop or a function that gets hot starts a trace. If that aborts, its start gets a penalty with
 * the reason, and is tried again later. After about ten failures its opcode is changed to a form
 * that starts no trace: it is blacklisted. Only the moment of an abort tells where it happened.
 *
 * All of this is marked cold, which keeps it out of the code that every other sample loads. */
#pragma once

#include "preload/walk/luajit/stack.h"
#include "preload/wire/jit.h"

/* Gets each record, which lacks its header and time. Set before the first walk that wants any. */
extern void (*luajit_jit_listener)(struct walk *walk, struct jit_record *record);

/* In a sample: tells of the VM, of the cursor's Lua function, and of that one's caller. */
__attribute__((cold)) void luajit_jit_look(struct luajit *vm, const struct luajit_cursor *top);

/* While an error is thrown by code whose frames begin at `sp`: tells of it if it aborts a trace. */
__attribute__((cold)) void luajit_jit_catch(struct luajit *vm, uint64_t sp);

/* What those two share. */

/* False if the compiler of that global state cannot be read. */
__attribute__((cold)) bool luajit_jit_read_vm(const struct luajit *vm, uint64_t global,
                                              struct jit_vm *out);

/* The line of the instruction at that address, in a function of a script. */
__attribute__((cold)) struct jit_place luajit_jit_place(const struct luajit *vm,
                                                        const struct luajit_function *function,
                                                        uint64_t instruction);

__attribute__((cold)) enum jit_reason luajit_jit_reason(const struct luajit *vm, uint64_t number);
__attribute__((cold)) enum jit_origin luajit_jit_origin(const struct luajit *vm, uint8_t opcode);
__attribute__((cold)) enum jit_construct luajit_jit_construct(uint8_t opcode);

/* Among all the penalties, the number of the reason for that of an instruction. */
__attribute__((cold)) bool luajit_jit_find_penalty(const struct luajit *vm,
                                                   const uint8_t *penalties, uint64_t instruction,
                                                   uint16_t *number);

/* Moves down to the nearest function of a script, which may be the cursor's own. */
__attribute__((cold)) bool luajit_jit_find_script(const struct luajit *vm,
                                                  struct luajit_cursor *cursor);
