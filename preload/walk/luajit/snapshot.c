#include "preload/walk/luajit/snapshot.h"

#include "preload/walk/luajit/machine.h"
#include "preload/walk/luajit/trace.h"
#include "preload/walk/names.h"

enum {
    UNGUARDED_REACH = 3, /* snapshots that may follow one without any guard between */
    PC_SHIFT = 8, /* the word after a wide build's entries: the pc, then the top frame's slot */
};

/* From January 2019 to March 2021, and still in Tarantool 2.6. */
struct older_snapshot {
    uint32_t map_index;
    uint16_t first_instruction;
    uint8_t slot_count, top_slot, entry_count, exits;
};

struct oldest_snapshot {
    uint16_t map_index, first_instruction;
    uint8_t slot_count, top_slot, entry_count, exits;
};

static __attribute__((cold, noinline)) bool read_old(const struct luajit *vm, uint64_t address,
                                                     size_t size, struct luajit_snapshot *snapshot)
{
    union {
        struct older_snapshot older;
        struct oldest_snapshot oldest;
    } old;
    if (!memory_read(vm->memory, address, &old, size))
        return false;
    *snapshot = size == sizeof old.older
                    ? (struct luajit_snapshot){old.older.map_index, old.older.first_instruction,
                                               .entry_count = old.older.entry_count}
                    : (struct luajit_snapshot){old.oldest.map_index, old.oldest.first_instruction,
                                               .entry_count = old.oldest.entry_count};
    return true;
}

bool luajit_snapshot_read(const struct luajit *vm, const struct luajit_snapshots *snapshots,
                          unsigned index, struct luajit_snapshot *snapshot)
{
    uint64_t address = snapshots->trace->snapshots + (uint64_t)index * snapshots->size;
    return index < snapshots->trace->snapshot_count &&
           (snapshots->has_offsets ? memory_read(vm->memory, address, snapshot, sizeof *snapshot)
                                   : read_old(vm, address, snapshots->size, snapshot));
}

/* A guard leaves by the exit that has its snapshot's number. The next snapshot follows a marker. */
static __attribute__((cold, noinline)) bool
find_by_guard(const struct luajit *vm, const struct luajit_snapshots *snapshots, uint64_t address,
              struct luajit_snapshot *found, unsigned *index)
{
    const struct luajit_trace *trace = snapshots->trace;
    struct luajit_guard guard;
    if (!LUAJIT_READS_GUARDS && vm->walk->settings->jit_exact)
        names_warn(vm->walk, "--jit-exact has no effect: this LuaJIT is from before March 2021, "
                             "and does not record where in a trace its snapshots lie");
    if (!luajit_machine_last_guard(vm, snapshots->global, trace, address, &guard))
        return false;
    *index = guard.exit + (guard.is_marker && guard.exit + 1 < trace->snapshot_count);
    if (!luajit_snapshot_read(vm, snapshots, *index, found))
        return false;
    found->code_offset = (uint16_t)((guard.end - trace->code) / CPU_NOP_SIZE);
    return true;
}

bool luajit_snapshot_find(const struct luajit *vm, struct luajit_snapshots *snapshots,
                          uint64_t address, struct luajit_snapshot *found, unsigned *index)
{
    const struct luajit_trace *trace = snapshots->trace;
    uint64_t offset = (address - trace->code) / CPU_NOP_SIZE;
    bool is_oldest =
        trace->map - trace->snapshots == trace->snapshot_count * sizeof(struct oldest_snapshot);
    *index = 0;
    if (!memory_read(vm->memory, trace->snapshots, found, sizeof *found))
        return false;
    /* An older one has other fields there, which are never 0. */
    snapshots->has_offsets = !is_oldest && !found->code_offset;
    snapshots->size = is_oldest ? sizeof(struct oldest_snapshot) : sizeof *found;
    if (!snapshots->has_offsets)
        return find_by_guard(vm, snapshots, address, found, index);
    for (unsigned low = 1, high = trace->snapshot_count; low < high;) {
        unsigned middle = (low + high) / 2;
        struct luajit_snapshot snapshot;
        if (!luajit_snapshot_read(vm, snapshots, middle, &snapshot))
            return false;
        if (offset < snapshot.code_offset)
            high = middle;
        else
            low = middle + 1, *found = snapshot, *index = middle;
    }
    return true;
}

bool luajit_snapshot_after_ffi(const struct luajit *vm, const struct luajit_snapshots *snapshots,
                               unsigned index, struct luajit_snapshot from,
                               struct luajit_snapshot *after)
{
    unsigned last = index + (snapshots->has_offsets ? 1 : UNGUARDED_REACH);
    while (index++ < last && luajit_snapshot_read(vm, snapshots, index, after)) {
        if (luajit_trace_calls_ffi(vm, snapshots->trace, &from, after))
            return true;
        from = *after;
    }
    return false;
}

static uint64_t top_narrow_slot(const struct luajit_overlay *overlay)
{
    for (unsigned i = overlay->count; i--;)
        if (overlay->entries[i] & LUAJIT_ENTRY_FRAME)
            return overlay->entries[i] >> LUAJIT_ENTRY_SLOT_SHIFT;
    return 0;
}

bool luajit_snapshot_load(const struct luajit *vm, const struct luajit_trace *trace,
                          const struct luajit_snapshot *snapshot, uint64_t base,
                          struct luajit_overlay *overlay, uint64_t *top, uint64_t *pc)
{
    uint64_t entries = trace->map + snapshot->map_index * sizeof *overlay->entries;
    size_t size = snapshot->entry_count * sizeof *overlay->entries;
    if (!memory_read(vm->memory, entries, overlay->entries, size + LUAJIT_WIDTH(vm, reference)))
        return false;
    overlay->count = snapshot->entry_count;
    overlay->first_slot = base - LUAJIT_WIDTH(vm, frame_head);
    overlay->instructions = trace->instructions;
    if (vm->is_narrow) {
        overlay->links = entries + size + sizeof *overlay->entries;
        *top = base + top_narrow_slot(overlay) * LUAJIT_SLOT;
        *pc = (uint64_t)overlay->entries[overlay->count] + LUAJIT_INSTRUCTION;
    } else {
        uint64_t place = bytes_u64(overlay->entries, size);
        *top = base + (place & UINT8_MAX) * LUAJIT_SLOT;
        *pc = (place >> PC_SHIFT) + LUAJIT_INSTRUCTION;
    }
    return true;
}
