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
    struct puc_state *seen;
};

static bool is_wanted(const struct search *search, uint64_t address)
{
    struct puc_state *state = search->seen;
    if (address && address == search->known)
        return true;
    if (!puc_state_read(search->vm, address, state)) {
        state->address = 0;
        return false;
    }
    return search->low ? is_protected_in(search->vm, state, search->low, search->high)
                       : state->call != state->base_call;
}

static struct memory_word look_in_slots(const struct search *search, uint64_t sp, uint32_t slots)
{
    for (; slots; slots &= slots - 1) {
        struct memory_word word = {.address = sp + sizeof sp * (unsigned)__builtin_ctz(slots)};
        if (memory_u64(search->vm->memory, word.address, &word.value) &&
            is_wanted(search, word.value))
            return word;
    }
    return (struct memory_word){0};
}

static void look_in(const struct search *search, const struct native_frame *frame,
                    struct puc_places places, struct puc_anchor *anchor)
{
    /* A function that calls setjmp keeps nothing of its own in registers. */
    struct memory_word found = {0};
    if (search->low)
        found = look_in_slots(search, frame->sp, places.slots);
    for (unsigned left = places.registers & ((1u << SAVED_COUNT) - 1); left && !found.value;
         left &= left - 1)
        if (!native_find_saved(search->vm->walk, frame, (unsigned)__builtin_ctz(left), &found) ||
            !is_wanted(search, found.value))
            found = (struct memory_word){0};
    if (!found.value && !search->low)
        found = look_in_slots(search, frame->sp, places.slots);
    anchor->state = found.value;
    anchor->place = found.address;
}

static struct puc_anchor examine(const struct puc *vm, struct puc_anchors *anchors)
{
    uint32_t at = anchors->next;
    const struct puc_facts *facts = vm->facts;
    const struct native_frame *frame = &vm->walk->native[at];
    const struct puc_site *site = frame->flags & NATIVE_INTERRUPTED ? NULL : site_at(vm, frame->ip);
    bool executes = frame->function == vm->module->start + facts->execute;
    struct puc_anchor anchor = {.at = (uint16_t)at};
    if (!site && !executes)
        return anchor;
    uint64_t size = native_size(vm->walk, frame);
    struct search search = {vm, anchors->known, 0, 0, &anchors->seen};
    struct search protected = {vm, anchors->known, frame->sp,
                               frame->sp + (size ? size : PROTECT_MAX_SIZE), &anchors->seen};
    if (site) {
        anchor.kind = (uint8_t)site->kind;
        look_in(site->kind & PUC_PROTECTS ? &protected : &search, frame, site->places, &anchor);
    }
    if (executes) {
        anchor.kind |= PUC_EXECUTES;
        /* On its way in or out, its registers are its caller's. */
        if (!anchor.state && size == facts->execute_frame_size)
            look_in(&search, frame, facts->execute_places, &anchor);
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
    struct search search = {vm, 0, sp, sp + PROTECT_MAX_SIZE, &(struct puc_state){0}};
    uint64_t state = look_in_slots(&search, sp, places.slots).value;
    consider(vm, unplaced, state);
    for (unsigned i = 0; !state && places.registers && i < SAVED_COUNT; i++)
        consider(vm, unplaced, look_in_slots(&search, pushed, 1u << i).value);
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
    if (is_wanted(&(struct search){scan->vm, 0, scan->sp, place + HOOK_TO_PROTECT,
                                   &(struct puc_state){0}},
                  word))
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
        struct search search = {vm, 0, hint->sp - HOOK_TO_PROTECT, hint->sp, &anchors->seen};
        if (hint->sp > sp && is_wanted(&search, hint->state))
            consider(vm, &unplaced, hint->state);
    }
    if (vm->facts->site_count)
        scan(vm, sp, &unplaced);
    else
        puc_search_stack(vm, sp, consider_word, &(struct blind_scan){vm, &unplaced, sp});
    for (uint32_t i = 0; i < unplaced.count && anchors->count < PUC_MAX_ANCHORS; i++)
        anchors->items[anchors->count++] = (struct puc_anchor){
            unplaced.items[i].state, 0, (uint16_t)walk->native_count, PUC_PROTECTS};
}

/* Looks on until there is an anchor of that number. */
static bool reach(const struct puc *vm, struct puc_anchors *anchors, uint32_t index)
{
    const struct walk *walk = vm->walk;
    for (; anchors->count <= index && anchors->count < PUC_MAX_ANCHORS &&
           anchors->next < walk->native_end;
         anchors->next++) {
        if (!(walk->native[anchors->next].role & PUC_ANCHORS))
            continue;
        struct puc_anchor anchor = examine(vm, anchors);
        if (anchor.kind)
            anchors->items[anchors->count++] = anchor;
        anchors->known = anchor.state ? anchor.state : anchors->known;
    }
    return index < anchors->count;
}

bool puc_anchor_inherit(const struct puc *vm, struct puc_anchors *anchors, uint32_t index)
{
    struct puc_anchor *anchor = &anchors->items[index];
    if (!reach(vm, anchors, ++index))
        return false;
    while (!anchors->items[index].state && reach(vm, anchors, index + 1))
        index++;
    if (anchor->state == anchors->items[index].state)
        return false;
    anchor->state = anchors->items[index].state;
    anchor->place = 0;
    return true;
}

/* An anchor that does not show its state runs the one that its caller runs. */
const struct puc_anchor *puc_anchor(const struct puc *vm, struct puc_anchors *anchors,
                                    uint32_t index)
{
    if (index >= anchors->count && !reach(vm, anchors, index))
        return NULL;
    if (!anchors->items[index].state)
        puc_anchor_inherit(vm, anchors, index);
    return &anchors->items[index];
}

bool puc_anchor_is_last(const struct puc *vm, struct puc_anchors *anchors, uint32_t index)
{
    for (uint32_t later = index + 1; puc_anchor(vm, anchors, later); later++)
        if (anchors->items[later].state == anchors->items[index].state)
            return false;
    return true;
}

static uint8_t role_of(const struct puc *vm, const struct native_frame *frame)
{
    if (!module_contains(vm->module, frame->ip))
        return 0;
    uint64_t function = frame->function - vm->module->start;
    bool anchors = function == vm->facts->execute ||
                   (!(frame->flags & NATIVE_INTERRUPTED) && site_at(vm, frame->ip));
    return offsets_get(&vm->facts->roles, function) | (anchors ? PUC_ANCHORS : 0);
}

void puc_anchors_open(const struct puc *vm, struct puc_anchors *anchors)
{
    struct walk *walk = vm->walk;
    bool has_sites = vm->facts->site_count;
    anchors->count = anchors->next = 0;
    anchors->known = anchors->seen.address = 0;
    /* The search adds roles that hold only for this walk. */
    for (uint32_t at = 0; at < (has_sites ? walk->native_new : walk->native_count); at++)
        walk->native[at].role = role_of(vm, &walk->native[at]);
    if (!has_sites) {
        walk->last.may_join = false;
        anchors->next = walk->native_count;
        puc_search_anchors(vm, anchors);
    }
    if (walk->flags & SAMPLE_NATIVE_FAILED && walk->native_count) {
        reach(vm, anchors, PUC_MAX_ANCHORS);
        find_unplaced(vm, anchors);
    }
}
