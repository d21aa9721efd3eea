/* The caller of a blocked function that has no frame. Its return address is in x30, which /proc
 * does not show. But the caller has saved its own, and the call before that one names the caller.
 * What remains is to find where in it the blocked function is called. */
#include "agent/arch/code.h"

#include "preload/arch/instructions_aarch64.h"
#include "preload/walk/native/rules.h"

enum {
    MAX_FRAME = 64 << 10,
    MAX_RECORDS = 8,
    MAX_FUNCTIONS = 16,
    MAX_FUNCTION_SIZE = 64 << 10,
};

/* A function, and those that it can end in by jumps. */
struct family {
    unsigned count;
    struct module_function members[MAX_FUNCTIONS];
};

static bool is_member(const struct family *family, uint64_t address)
{
    for (unsigned i = 0; i < family->count; i++)
        if (family->members[i].start <= address && address < family->members[i].end)
            return true;
    return false;
}

static void add_member(struct memory *memory, struct family *family, uint64_t target)
{
    uint64_t address = code_past_stub(memory, target);
    const struct module *module = module_find(memory, address);
    struct module_function function;
    if (module && family->count < MAX_FUNCTIONS && !is_member(family, address) &&
        module_function_at(memory, module, address, &function) &&
        function.end - function.start <= MAX_FUNCTION_SIZE)
        family->members[family->count++] = function;
}

static struct family family_of(struct memory *memory, uint64_t target)
{
    struct family family = {0};
    uint32_t instruction;
    add_member(memory, &family, target);
    for (unsigned i = 0; i < family.count; i++)
        for (uint64_t at = family.members[i].start;
             at < family.members[i].end && memory_u32(memory, at, &instruction); at += A64_SIZE)
            if (a64_is_jump(instruction) && !is_member(&family, a64_target(instruction, at)))
                add_member(memory, &family, a64_target(instruction, at));
    return family;
}

struct search {
    struct walk *walk;
    struct memory *memory;
    uint64_t blocked;    /* the function */
    uint64_t sp, record; /* its caller's */
    uint64_t words[2];   /* of that record */
};

/* Whether a frame that returns to `site` would have its record in that place. */
static bool fits(const struct search *search, uint64_t site)
{
    const struct module *module = module_find(search->memory, site - 1);
    struct rule rule = module ? rules_find(search->memory, module, site - 1) : (struct rule){0};
    uint64_t end = (rule.base == CPU_SP ? search->sp : search->record) + (uint64_t)rule.offset;
    return rule.kind == RULE_PLAIN &&
           rule_slot(&rule, end, rule.return_slot) == search->record + 8 &&
           code_record_ends_frame(search->walk, search->record, search->words,
                                  end - search->record);
}

static bool arrives(const struct search *search, uint64_t target, bool follows_jumps)
{
    if (!follows_jumps)
        return code_past_stub(search->memory, target) == search->blocked;
    struct family family = family_of(search->memory, target);
    return is_member(&family, search->blocked);
}

/* Of several calls, the first is taken. */
static uint64_t find_site(const struct search *search, const struct family *callers,
                          bool follows_jumps)
{
    for (unsigned i = 0; i < callers->count; i++) {
        const struct module_function *caller = &callers->members[i];
        for (uint64_t site = caller->start + A64_SIZE; site <= caller->end; site += A64_SIZE) {
            uint64_t target = cpu_called_before(search->memory, site);
            if (target && arrives(search, target, follows_jumps) && fits(search, site))
                return site;
        }
    }
    return 0;
}

static bool read_record(struct memory *memory, uint64_t address, uint64_t record[2])
{
    if (!memory_read(memory, address, record, 2 * sizeof *record))
        return false;
    record[1] = cpu_return_address(record[1]);
    return (!record[0] || (record[0] > address && memory_is_pointer(record[0]))) &&
           record[1] % A64_SIZE == 0 && memory_is_pointer(record[1] / 8 * 8) &&
           module_find(memory, record[1]);
}

/* A caller that was itself called through a pointer stays unknown, and is left as a gap. That needs
 * its record at the bottom of its frame, as gcc has it: further up it could be a stale one. */
static bool skip_caller(struct walk *walk, struct native_frame *caller)
{
    uint64_t record[2];
    if (!read_record(walk->memory, caller->sp, record) ||
        (!cpu_called_before(walk->memory, record[1]) &&
         !code_follows_pointer_call(walk->memory, record[1])))
        return false;
    native_from_record(walk, caller->sp, record, caller);
    walk->native_gap = walk->native_count;
    return true;
}

bool cpu_find_return(struct walk *walk, const struct native_frame *frame,
                     struct native_frame *caller)
{
    struct search search = {walk, walk->memory, frame->function, caller->sp, caller->sp, {0}};
    uint64_t *record = search.words, target;
    for (unsigned tried = 0; tried < MAX_RECORDS && search.record - search.sp < MAX_FRAME;
         search.record += sizeof *record) {
        if (!read_record(walk->memory, search.record, record))
            continue;
        tried++;
        if (!(target = cpu_called_before(walk->memory, record[1])))
            continue;
        struct family callers = family_of(walk->memory, target);
        if ((caller->ip = find_site(&search, &callers, false)) ||
            (caller->ip = find_site(&search, &callers, true))) {
            caller->saved[SAVED_FP] = search.record;
            caller->known |= 1 << SAVED_FP;
            return true;
        }
    }
    return skip_caller(walk, caller);
}
