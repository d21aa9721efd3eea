/* From an address in a trace's code to the frames that the interpreter would have there. */
#include "preload/walk/luajit/machine.h"
#include "preload/walk/luajit/snapshot.h"
#include "preload/walk/luajit/top.h"
#include "preload/walk/luajit/trace.h"

enum {
    PIECE = 256,
    MAX_TAIL_SIZE = 48, /* the code that comes after a trace has moved its base */
};

/* A trace that ends inside calls writes their frames, moves its base up to the last of them, and
 * jumps on. From there on its snapshot is out of date. */
static bool has_moved_base(const struct luajit *vm, uint64_t global,
                           const struct luajit_trace *trace, uint64_t address)
{
    uint8_t code[MAX_TAIL_SIZE];
    uint64_t end = address - address % CPU_NOP_SIZE;
    return trace->code + trace->code_size - address <= sizeof code &&
           memory_read(vm->memory, end - sizeof code, code, sizeof code) &&
           luajit_machine_stores_base(vm, global, code, sizeof code);
}

static bool load_snapshot(const struct luajit *vm, const struct luajit_trace *trace,
                          struct luajit_snapshot snapshot, uint64_t address, uint64_t base,
                          struct luajit_cursor *cursor, struct luajit_overlay *overlay)
{
    uint64_t top, pc;
    if (!luajit_snapshot_load(vm, trace, &snapshot, base, overlay, &top, &pc) ||
        (top != base && has_moved_base(vm, cursor->global, trace, address)))
        return false;
    cursor->overlay = overlay;
    if (!luajit_cursor_load(vm, cursor, top, pc) &&
        (!luajit_cursor_load(vm, cursor, top, 0) ||
         (cursor->has_function && luajit_is_lua(&cursor->function))))
        return false;

    /* A return, too, moves the base a few instructions before the snapshot that says so. */
    struct luajit_cursor below = *cursor;
    while (below.base > base)
        if (luajit_cursor_next(vm, &below) != LUAJIT_MOVED)
            return false;
    return true;
}

/* Without markers, the function of a snapshot may have returned long before the next. The frames
 * that both have are sure to be under whatever is called between them. */
static void keep_common_frames(const struct luajit *vm, struct luajit_cursor *cursor,
                               struct luajit_cursor *later, uint64_t base)
{
    struct luajit_cursor earlier = *cursor;
    while (
        earlier.base > base &&
        (earlier.base != later->base || earlier.has_function != later->has_function ||
         (earlier.has_function && earlier.function.closure.code != later->function.closure.code)))
        if (luajit_cursor_next(vm, later->base > earlier.base ? later : &earlier) != LUAJIT_MOVED)
            return;
    *cursor = earlier;
}

/* A marker ends a line, and a snapshot follows it. But if the next line has no guard, the compiler
 * merges that snapshot into the one after, and so leaves the line's code to the line before. */
static bool is_past_marker(const struct luajit *vm, uint64_t start, uint64_t address)
{
    uint8_t code[PIECE];
    address -= address % CPU_NOP_SIZE;
    size_t size = address - start < sizeof code ? address - start : sizeof code;
    return size && memory_read(vm->memory, address - size, code, size) &&
           luajit_machine_has_marker(vm, code, size);
}

static bool load_frames(const struct luajit *vm, const struct luajit_trace *trace,
                        const struct native_frame *frame, uint64_t base,
                        struct luajit_cursor *cursor, struct luajit_overlay *overlay)
{
    uint64_t address = native_address(frame);
    struct luajit_snapshot snapshot, next;
    struct luajit_snapshots snapshots = {trace, .global = cursor->global};
    struct luajit_overlay later_overlay;
    unsigned index;
    if (!luajit_snapshot_find(vm, &snapshots, address, &snapshot, &index))
        return false;
    bool has_markers = luajit_has_markers(vm, cursor->global);
    if (has_markers && index + 1 < trace->snapshot_count &&
        is_past_marker(vm, trace->code + (uint64_t)snapshot.code_offset * CPU_NOP_SIZE, address) &&
        !luajit_snapshot_read(vm, &snapshots, index + 1, &snapshot))
        return false;
    if (!load_snapshot(vm, trace, snapshot, address, base, cursor, overlay))
        return false;
    if (cursor->base == base || frame->flags & NATIVE_INTERRUPTED || has_markers ||
        !luajit_snapshot_after_ffi(vm, &snapshots, index, snapshot, &next))
        return true;
    struct luajit_cursor later = *cursor;
    if (load_snapshot(vm, trace, next, address, base, &later, &later_overlay))
        keep_common_frames(vm, cursor, &later, base);
    return true;
}

enum luajit_move luajit_top_compiled(const struct luajit *vm,
                                     const struct luajit_activation *activation, uint64_t base,
                                     struct luajit_cursor *cursor, struct luajit_overlay *overlay)
{
    struct walk *walk = vm->walk;
    uint32_t at = activation->at;
    const struct native_frame *frame = at ? &walk->native[at - 1] : NULL;
    struct luajit_trace trace;
    if (frame && !frame->module && at != walk->native_gap &&
        luajit_machine_find_trace(vm, cursor->global, activation->mode, frame, &trace)) {
        /* Where --jit-exact has no effect, a warning says so. */
        if (!walk->settings->jit_exact && walk->settings->frames != FRAMES_NATIVE &&
            (walk->settings->lines || luajit_trace_inlines(vm, &trace)))
            walk->flags |= SAMPLE_COARSE;
        if (load_frames(vm, &trace, frame, base, cursor, overlay))
            return LUAJIT_MOVED;
    }
    cursor->overlay = NULL;
    return luajit_cursor_load(vm, cursor, base, 0) ? LUAJIT_MOVED : LUAJIT_LOST;
}

/* The snapshot before such a call may be another function's. But the call asks for one after it. */
__attribute__((cold)) bool luajit_compiled_caller(const struct luajit *vm,
                                                  const struct luajit_activation *activation,
                                                  struct luajit_function *function)
{
    if (!activation->at || activation->at == vm->walk->native_gap)
        return false;
    const struct native_frame *frame = &vm->walk->native[activation->at - 1];
    struct luajit_trace trace;
    struct luajit_snapshots snapshots = {&trace, .global = activation->state.global};
    struct luajit_snapshot snapshot;
    struct luajit_overlay overlay;
    unsigned index;
    uint64_t top, pc;
    return !frame->module &&
           luajit_machine_find_trace(vm, snapshots.global, activation->mode, frame, &trace) &&
           luajit_snapshot_find(vm, &snapshots, native_address(frame), &snapshot, &index) &&
           luajit_snapshot_after_ffi(vm, &snapshots, index, snapshot, &snapshot) &&
           luajit_snapshot_load(vm, &trace, &snapshot, 0, &overlay, &top, &pc) &&
           luajit_function_around(vm, pc, function);
}
