/* Calibration has shown where each kind of anchor keeps its lua_State. Beyond a failed native walk,
 * a state is still known by its errorJmp, which points into the frame of its newest protected
 * call. Candidates for that test come from the hooks' hints, and from a scan of the stack. */
#include "preload/walk/puc/anchors.h"

#include "preload/walk/puc/calls.h"
#include "preload/walk/puc/search.h"

enum {
    PROTECT_MAX_SIZE = 512, /* of the frame that holds a jump record */
    HOOK_TO_PROTECT = 2048,
    MAX_JUMPS = 200,
    SCAN_WORDS = 64,
    SCAN_SIZE = 64 * 1024,
    MAX_UNPLACED = 16,
};

static const struct puc_site *site_at(const struct puc *vm, uint64_t return_address)
{
    unsigned index = offsets_get(&vm->facts->site_numbers, return_address - vm->module->start) - 1u;
    return index < PUC_MAX_SITES ? &vm->facts->sites[index] : NULL;
}

/* Whether one of the state's jump records lies in that part of the stack. */
static bool is_protected_in(const struct puc *vm, const struct puc_state *state, uint64_t low,
                            uint64_t high)
{
    uint64_t jump = state->error_jump;
    for (unsigned i = 0; i < MAX_JUMPS && jump < low && jump >= vm->walk->native[0].sp; i++)
        if (!memory_u64(vm->memory, jump + PUC_JUMP_PREVIOUS, &jump))
            return false;
    return jump >= low && jump < high;
}

struct search {
    const struct puc *vm;
    uint64_t known;     /* a state that needs no second look */
    uint64_t low, high; /* unless 0, it must be protected here */
};

static bool is_wanted(const struct search *search, uint64_t address)
{
    struct puc_state state;
    return (address && address == search->known) ||
           (puc_state_read(search->vm, address, &state) &&
            (search->low ? is_protected_in(search->vm, &state, search->low, search->high)
                         : state.call != state.base_call));
}

static uint64_t look_in_slots(const struct search *search, uint64_t sp, uint32_t slots)
{
    uint64_t word;
    for (; slots; slots &= slots - 1)
        if (memory_u64(search->vm->memory, sp + sizeof word * (unsigned)__builtin_ctz(slots),
                       &word) &&
            is_wanted(search, word))
            return word;
    return 0;
}

static uint64_t look_in(const struct search *search, const struct native_frame *frame,
                        struct puc_places places)
{
    /* A function that calls setjmp keeps nothing of its own in registers. */
    uint64_t found = search->low ? look_in_slots(search, frame->sp, places.slots) : 0;
    for (unsigned i = 0; i < SAVED_COUNT && !found; i++)
        if (places.registers & frame->known & 1 << i && is_wanted(search, frame->saved[i]))
            found = frame->saved[i];
    return found || search->low ? found : look_in_slots(search, frame->sp, places.slots);
}

static struct puc_anchor examine(const struct puc *vm, uint32_t at, uint64_t known)
{
    const struct puc_facts *facts = vm->facts;
    const struct native_frame *frame = &vm->walk->native[at];
    const struct puc_site *site = frame->flags & NATIVE_INTERRUPTED ? NULL : site_at(vm, frame->ip);
    bool executes = frame->function == vm->module->start + facts->execute;
    struct puc_anchor anchor = {.at = (uint16_t)at};
    if (!site && !executes)
        return anchor;
    uint64_t size = native_size(vm->walk, frame);
    struct search search = {vm, known, 0, 0};
    struct search protected = {vm, known, frame->sp, frame->sp + (size ? size : PROTECT_MAX_SIZE)};
    if (site) {
        anchor.kind = (uint8_t)site->kind;
        anchor.state =
            look_in(site->kind & PUC_PROTECTS ? &protected : &search, frame, site->places);
    }
    if (executes) {
        anchor.kind |= PUC_EXECUTES;
        /* On its way in or out, its registers are its caller's. */
        if (!anchor.state && size == facts->execute_frame_size)
            anchor.state = look_in(&search, frame, facts->execute_places);
    }
    return anchor;
}

/* States found beyond the end of the native walk, in the order of their jump records. */
struct unplaced {
    uint32_t count;
    struct {
        uint64_t state, jump;
    } items[MAX_UNPLACED];
};

static void consider(const struct puc *vm, struct unplaced *unplaced, uint64_t address)
{
    struct puc_state state;
    for (uint32_t i = 0; i < unplaced->count; i++)
        if (unplaced->items[i].state == address)
            return;
    if (unplaced->count == MAX_UNPLACED || !puc_state_read(vm, address, &state))
        return;
    uint32_t place = unplaced->count++;
    for (; place && unplaced->items[place - 1].jump > state.error_jump; place--)
        unplaced->items[place] = unplaced->items[place - 1];
    unplaced->items[place].state = address;
    unplaced->items[place].jump = state.error_jump;
}

/* A Lua built as C++ has no setjmp to force the state into its frame. It stays in a register, which
 * the callee saves beside the return address at `link`. */
static void consider_frame(const struct puc *vm, struct unplaced *unplaced, uint64_t link,
                           const struct puc_site *site)
{
    struct puc_places places = site->places;
    uint64_t sp = link + sizeof link, pushed = link - SAVED_COUNT * sizeof link;
    if (CPU_HAS_LINK_REGISTER) { /* only the frame pointer says where the callee's frame ends */
        pushed = sp;
        if (!memory_u64(vm->memory, link - sizeof link, &sp))
            return;
        sp -= site->frame_pointer;
    }
    struct search search = {vm, 0, sp, sp + PROTECT_MAX_SIZE};
    uint64_t state = look_in_slots(&search, sp, places.slots);
    consider(vm, unplaced, state);
    for (unsigned i = 0; !state && places.registers && i < SAVED_COUNT; i++)
        consider(vm, unplaced, look_in_slots(&search, pushed, 1u << i));
}

static void scan(const struct puc *vm, uint64_t sp, struct unplaced *unplaced)
{
    uint64_t words[SCAN_WORDS];
    for (uint64_t at = sp / sizeof words * sizeof words;
         at < sp + SCAN_SIZE && memory_read(vm->memory, at, words, sizeof words);
         at += sizeof words) {
        for (unsigned i = 0; i < SCAN_WORDS; i++) {
            uint64_t link = at + i * sizeof *words, ip = cpu_return_address(words[i]);
            if (!module_contains(vm->module, ip) || link + sizeof link < sp)
                continue;
            const struct puc_site *site = site_at(vm, ip);
            if (site && site->kind & PUC_PROTECTS)
                consider_frame(vm, unplaced, link, site);
        }
    }
}

struct blind_scan {
    const struct puc *vm;
    struct unplaced *unplaced;
    uint64_t sp;
};

/* Another thread's stack begins far above any word of this one that leads to its jump record. */
static bool consider_word(uint64_t word, uint64_t place, void *context)
{
    const struct blind_scan *scan = context;
    if (is_wanted(&(struct search){scan->vm, 0, scan->sp, place + HOOK_TO_PROTECT}, word))
        consider(scan->vm, scan->unplaced, word);
    return false;
}

static __attribute__((cold, noinline)) void find_unplaced(const struct puc *vm,
                                                          struct puc_anchors *anchors)
{
    const struct walk *walk = vm->walk;
    uint64_t sp = walk->native[walk->native_count - 1].sp;
    struct unplaced unplaced;
    unplaced.count = 0;
    for (const struct walk_hint *hint = walk->hints; hint < walk->hints + WALK_HINTS; hint++) {
        struct search search = {vm, 0, hint->sp - HOOK_TO_PROTECT, hint->sp};
        if (hint->sp > sp && is_wanted(&search, hint->state))
            consider(vm, &unplaced, hint->state);
    }
    if (vm->facts->site_count)
        scan(vm, sp, &unplaced);
    else
        puc_search_stack(vm, sp, consider_word, &(struct blind_scan){vm, &unplaced, sp});
    for (uint32_t i = 0; i < unplaced.count && anchors->count < PUC_MAX_ANCHORS; i++)
        anchors->items[anchors->count++] = (struct puc_anchor){
            unplaced.items[i].state, (uint16_t)walk->native_count, PUC_PROTECTS, false};
}

static __attribute__((cold, noinline)) bool is_in_lua(const struct puc *vm, uint64_t address)
{
    struct puc_state state;
    struct puc_cursor cursor;
    if (!puc_state_read(vm, address, &state))
        return false;
    puc_cursor_open(vm, &state, &cursor);
    return cursor.has_call && cursor.call.function.is_lua;
}

/* An anchor that does not show its state runs the one that its caller runs. So does a luaV_execute
 * on its way in or out, whose registers may still show the state that has resumed its own. */
static void complete(const struct puc *vm, struct puc_anchors *anchors)
{
    struct puc_anchor *end = anchors->items + anchors->count;
    for (struct puc_anchor *anchor = end; anchor-- > anchors->items;) {
        if (anchor + 1 < end && anchor->state != anchor[1].state &&
            (!anchor->state ||
             (!anchor->at && anchor->kind == PUC_EXECUTES && !is_in_lua(vm, anchor->state))))
            anchor->state = anchor[1].state;
        anchor->is_last = true;
        for (struct puc_anchor *later = anchor + 1; later < end && anchor->is_last; later++)
            anchor->is_last = later->state != anchor->state;
    }
}

void puc_anchors_find(const struct puc *vm, struct puc_anchors *anchors)
{
    struct walk *walk = vm->walk;
    uint64_t known = 0;
    anchors->count = 0;
    for (uint32_t at = 0; at < walk->native_count; at++) {
        struct native_frame *frame = &walk->native[at];
        bool is_inside = module_contains(vm->module, frame->ip);
        frame->role =
            is_inside ? offsets_get(&vm->facts->roles, frame->function - vm->module->start) : 0;
        if (!is_inside || !vm->facts->site_count || anchors->count == PUC_MAX_ANCHORS)
            continue;
        struct puc_anchor anchor = examine(vm, at, known);
        if (anchor.kind)
            anchors->items[anchors->count++] = anchor;
        known = anchor.state ? anchor.state : known;
    }
    if (!vm->facts->site_count)
        puc_search_anchors(vm, anchors);
    if (walk->flags & SAMPLE_NATIVE_FAILED && walk->native_count)
        find_unplaced(vm, anchors);
    complete(vm, anchors);
}
