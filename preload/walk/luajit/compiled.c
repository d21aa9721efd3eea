/* From an address in a trace's code to the frames that the interpreter would have there. */
#include "preload/walk/luajit/machine.h"
#include "preload/walk/luajit/top.h"
#include "preload/walk/luajit/trace.h"
#include "preload/walk/names.h"

#include <string.h>

enum {
    PIECE = 256,
    MAX_CODE_SIZE = 64 * 1024,
    MAX_HEAD_SIZE = 256,   /* the code that comes before a trace announces itself */
    MAX_TAIL_SIZE = 48,    /* the code that comes after it has moved its base */
    SNAPSHOT_PC_SHIFT = 8, /* the word after the entries: the pc, then the slot of the top frame */
};

static bool read_trace(const struct luajit *vm, uint64_t global, uint32_t number, uint64_t address,
                       struct luajit_trace *trace)
{
    return luajit_read_trace(vm, global, number, trace) && address - trace->code < trace->code_size;
}

/* Finding its announcement reads less than a search of all traces. Looks from `high` down to `low`.
 */
static bool find_announced(const struct luajit *vm, uint64_t global, uint64_t address, uint64_t low,
                           uint64_t high, struct luajit_trace *trace)
{
    uint8_t code[PIECE + LUAJIT_ANNOUNCEMENT_SIZE] = {0};
    for (uint64_t piece = high / PIECE * PIECE; piece + PIECE > low && piece; piece -= PIECE) {
        memcpy(code + PIECE, code, LUAJIT_ANNOUNCEMENT_SIZE);
        if (!memory_read(vm->memory, piece, code, PIECE))
            return false;
        uint32_t number;
        for (unsigned at = PIECE; (number = luajit_machine_announced(vm, code, &at));) {
            if (read_trace(vm, global, number, address, trace))
                return true;
            if (piece + at < address)
                return false;
        }
    }
    return false;
}

/* The mode does not name the trace in its first instructions, nor while the collector runs. */
static bool find_trace(const struct luajit *vm, const struct luajit_activation *activation,
                       const struct native_frame *frame, struct luajit_trace *trace)
{
    uint64_t global = activation->state.global, address = native_address(frame);
    if (activation->mode > 0 && read_trace(vm, global, (uint32_t)activation->mode, address, trace))
        return true;
    if (!(frame->flags & NATIVE_INTERRUPTED))
        return activation->mode < 0 &&
               find_announced(vm, global, address, address - MAX_CODE_SIZE, address, trace);
    uint64_t high = address + MAX_HEAD_SIZE, page_end = address | (CPU_MIN_PAGE - 1);
    return find_announced(vm, global, address, address, high < page_end ? high : page_end, trace);
}

static bool read_snapshot(const struct luajit *vm, const struct luajit_trace *trace, unsigned index,
                          struct luajit_snapshot *snapshot)
{
    return memory_read(vm->memory, trace->snapshots + index * sizeof *snapshot, snapshot,
                       sizeof *snapshot);
}

static bool find_snapshot(const struct luajit *vm, const struct luajit_trace *trace,
                          uint64_t offset, struct luajit_snapshot *found, unsigned *index)
{
    *index = 0;
    if (!read_snapshot(vm, trace, 0, found))
        return false;
    if (found->code_offset) { /* an old build's other fields, which are never 0 */
        if (vm->walk->settings->jit_exact)
            names_warn(vm->walk,
                       "--jit-exact has no effect: this LuaJIT is from before March 2021, "
                       "and does not record where in a trace its snapshots lie");
        return false;
    }
    for (unsigned low = 1, high = trace->snapshot_count; low < high;) {
        unsigned middle = (low + high) / 2;
        struct luajit_snapshot snapshot;
        if (!read_snapshot(vm, trace, middle, &snapshot))
            return false;
        if (offset < snapshot.code_offset)
            high = middle;
        else
            low = middle + 1, *found = snapshot, *index = middle;
    }
    return true;
}

/* A trace that ends inside calls writes their frames, moves its base up to the last of them, and
 * jumps on. From there on its snapshot is out of date. */
static bool has_moved_base(const struct luajit *vm, const struct luajit_trace *trace,
                           uint64_t address)
{
    uint8_t code[MAX_TAIL_SIZE];
    return trace->code + trace->code_size - address <= sizeof code &&
           memory_read(vm->memory, address - sizeof code, code, sizeof code) &&
           luajit_machine_stores_base(vm, code, sizeof code);
}

static bool load_snapshot(const struct luajit *vm, const struct luajit_trace *trace,
                          struct luajit_snapshot snapshot, uint64_t address, uint64_t base,
                          struct luajit_cursor *cursor, struct luajit_overlay *overlay)
{
    size_t size = snapshot.entry_count * sizeof *overlay->entries;
    if (!memory_read(vm->memory, trace->map + snapshot.map_index * sizeof *overlay->entries,
                     overlay->entries, size + sizeof(uint64_t)))
        return false;
    overlay->count = snapshot.entry_count;
    overlay->first_slot = base - LUAJIT_FRAME_HEAD;
    overlay->instructions = trace->instructions;
    cursor->overlay = overlay;

    uint64_t place = bytes_u64(overlay->entries, size);
    uint64_t top = base + (place & UINT8_MAX) * LUAJIT_SLOT;
    uint64_t pc = (place >> SNAPSHOT_PC_SHIFT) + LUAJIT_INSTRUCTION;
    if (top != base && has_moved_base(vm, trace, address))
        return false;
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
    size_t size = address - start < sizeof code ? address - start : sizeof code;
    return size && memory_read(vm->memory, address - size, code, size) &&
           luajit_machine_has_marker(code, size);
}

static bool load_frames(const struct luajit *vm, const struct luajit_trace *trace,
                        const struct native_frame *frame, uint64_t base,
                        struct luajit_cursor *cursor, struct luajit_overlay *overlay)
{
    uint64_t address = native_address(frame);
    struct luajit_snapshot snapshot, next;
    struct luajit_overlay later_overlay;
    unsigned index;
    if (!find_snapshot(vm, trace, address - trace->code, &snapshot, &index))
        return false;
    bool has_markers = luajit_has_markers(vm, cursor->global);
    if (has_markers && index + 1 < trace->snapshot_count &&
        is_past_marker(vm, trace->code + snapshot.code_offset, address) &&
        !read_snapshot(vm, trace, index + 1, &snapshot))
        return false;
    if (!load_snapshot(vm, trace, snapshot, address, base, cursor, overlay))
        return false;
    if (cursor->base == base || frame->flags & NATIVE_INTERRUPTED || has_markers ||
        index + 1 >= trace->snapshot_count || !read_snapshot(vm, trace, index + 1, &next) ||
        !luajit_trace_calls_ffi(vm, trace, &snapshot, &next))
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
        find_trace(vm, activation, frame, &trace)) {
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
    struct luajit_snapshot snapshot, next;
    unsigned index;
    uint64_t place;
    return !frame->module && find_trace(vm, activation, frame, &trace) &&
           find_snapshot(vm, &trace, native_address(frame) - trace.code, &snapshot, &index) &&
           index + 1 < trace.snapshot_count && read_snapshot(vm, &trace, index + 1, &next) &&
           memory_u64(vm->memory,
                      trace.map + ((uint64_t)next.map_index + next.entry_count) * sizeof(uint32_t),
                      &place) &&
           luajit_function_around(vm, (place >> SNAPSHOT_PC_SHIFT) + LUAJIT_INSTRUCTION, function);
}
