/* libunwind steps once over each row of a function's table, on registers and a stack that hold
 * tags instead of values. What comes out says where each of the caller's registers is kept. */
#include "preload/walk/native/learn.h"

#include "preload/walk/native/embedded.h"
#include "preload/walk/native/infer.h"
#include "preload/walk/native/places.h"

#include <libunwind.h>
#include <stdatomic.h>

enum {
    MAX_SPINS = 20000,
    MAX_EXTRA_ROWS = 96, /* of a function, besides the one asked for */
    SEARCH_TABLE = 12,   /* its offset in .eh_frame_hdr */
};

/* A tag is, from the top: a set bit, how many loads led to it, the register it came from, the
 * offset of the last load, and what has been added since. No user address looks like one. */
enum {
    TAG_LOADS = 61,
    TAG_REGISTER = 56,
    TAG_FIELD = 28,
    TAG_ZERO = 1 << (TAG_FIELD - 1),
    TAG_MASK = (1 << TAG_FIELD) - 1,
};

struct tag {
    unsigned loads, source;
    int32_t loaded_at, added;
};

static uint64_t tag_pack(struct tag tag)
{
    return (uint64_t)(4 | tag.loads) << TAG_LOADS | (uint64_t)tag.source << TAG_REGISTER |
           (uint64_t)(tag.loaded_at + TAG_ZERO) << TAG_FIELD | (uint64_t)(tag.added + TAG_ZERO);
}

static bool tag_unpack(uint64_t value, struct tag *tag)
{
    *tag = (struct tag){
        .loads = value >> TAG_LOADS & 3,
        .source = value >> TAG_REGISTER & 31,
        .loaded_at = (int32_t)(value >> TAG_FIELD & TAG_MASK) - TAG_ZERO,
        .added = (int32_t)(value & TAG_MASK) - TAG_ZERO,
    };
    return value >> 63 && tag->loads <= 2;
}

static unw_addr_space_t address_space;

/* Exported, but in no header. */
#define search_table UNW_OBJ(dwarf_search_unwind_table)
int search_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                 unw_proc_info_t *info, int need_rules, void *argument);

/* libunwind has a pool of memory, so one thread at a time goes in. Acquire pairs with the release
 * at the end of learn_rules. */
enum {
    GATE_LESSON = 1,
    GATE_PAUSE = 2, /* for each thread that is about to fork */
};

static _Atomic unsigned gate;

struct lesson {
    struct memory *memory;
    const struct module *module;
    uint64_t address, function;
    uint64_t shown_ip; /* what libunwind is told */
    unw_cursor_t cursor;
    rule_keeper *keep;
    void *context;
    unsigned extra_rows;
    bool read_table, answered;
};

static int find_table(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need_rules,
                      void *argument)
{
    struct lesson *lesson = argument;
    const struct module *module = lesson->module;
    unw_dyn_info_t table = {
        .start_ip = module->start,
        .end_ip = module->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = module->eh_frame_hdr,
                  .table_data = module->eh_frame_hdr + SEARCH_TABLE,
                  .table_len = module_function_count(lesson->memory, module)},
    };
    if (!table.u.rti.table_len || search_table(space, ip, &table, info, need_rules, lesson) < 0)
        return -UNW_EINVAL;
    lesson->function = info->start_ip;
    return 0;
}

static void forget_table(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int no_dynamic_tables(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    struct lesson *lesson = argument;
    struct tag tag;
    if (write)
        return -UNW_EINVAL;
    if (!tag_unpack(address, &tag)) {
        lesson->read_table = true;
        return memory_u64(lesson->memory, address, value) ? 0 : -UNW_EINVAL;
    }
    *value = tag_pack((struct tag){tag.loads + 1, tag.source, tag.added, 0});
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space;
    struct lesson *lesson = argument;
    if (write || number < 0 || number > CPU_IP)
        return -UNW_EBADREG;
    *value =
        number == CPU_IP ? lesson->shown_ip : tag_pack((struct tag){.source = (unsigned)number});
    return 0;
}

static bool read_tag(unw_cursor_t *cursor, int number, struct tag *tag)
{
    unw_word_t value;
    return unw_get_reg(cursor, number, &value) == 0 && tag_unpack(value, tag);
}

/* The offset from the caller's sp at which a value was loaded. */
static bool loaded_from_frame(struct tag value, struct tag frame, int32_t *offset)
{
    *offset = value.loaded_at - frame.added;
    return value.source == frame.source && value.loads == frame.loads + 1 && !value.added;
}

static void decode_saved(unw_cursor_t *cursor, struct tag frame, struct rule *rule,
                         int32_t places[SAVED_COUNT])
{
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        struct tag value;
        int32_t offset;
        places[i] = PLACE_LOST;
        if (!read_tag(cursor, (int)saved_register_number(i), &value) || value.added)
            continue;
        if (!value.loads && value.source == saved_register_number(i)) {
            places[i] = PLACE_SAME;
        } else if (loaded_from_frame(value, frame, &offset)) {
            places[i] = offset;
        } else if (value.loads == 1 && value.source == CPU_FP) {
            places[i] = value.loaded_at;
            rule->saved_from_fp |= (saved_set)(1 << i);
        }
    }
}

static enum rule_kind decode(unw_cursor_t *cursor, struct rule *rule)
{
    struct tag frame, caller;
    unw_word_t ip;
    struct places places = {.return_address = PLACE_SAME};
    if (unw_get_reg(cursor, UNW_REG_IP, &ip) != 0 || !ip)
        return RULE_ROOT;
    if (!read_tag(cursor, UNW_REG_SP, &frame) || !tag_unpack(ip, &caller) || frame.loads > 1 ||
        (frame.loads && frame.added))
        return RULE_NONE;
    /* Not so in longjmp, whose frame is the jump buffer: libunwind ignores its rule for sp. */
    if (!caller.loads && !caller.added &&
        (frame.source == CPU_SP || (CPU_HAS_LINK_REGISTER && frame.source == CPU_FP)))
        rule->return_in_register = (uint8_t)(1 + caller.source);
    else if (!loaded_from_frame(caller, frame, &places.return_address))
        return RULE_NONE;
    rule->base = (uint8_t)frame.source;
    rule->offset = frame.loads ? frame.loaded_at : frame.added;
    /* The table of arm64 glibc's lazy binding leaves out the two words that its stub has pushed. */
    if (CPU_HAS_LINK_REGISTER && frame.source == CPU_SP && places.return_address == 8)
        frame.added += 16, rule->offset += 16, places.return_address -= 16;
    decode_saved(cursor, frame, rule, places.saved);
    enum rule_kind kind = places_fill_rule(&places, rule);
    return frame.loads && kind != RULE_NONE ? RULE_INDIRECT : kind;
}

/* The signal trampoline's entry starts an instruction early. */
static bool is_signal_return(const struct lesson *lesson)
{
    return lesson->address - lesson->function < CPU_NOP_SIZE + sizeof CPU_SIGNAL_RETURN - 1 &&
           infer_is_signal_return(lesson->memory, lesson->function + CPU_NOP_SIZE);
}

static uint64_t caller_sp_at(struct lesson *lesson, void *row, uint64_t ip)
{
    unw_cursor_t cursor;
    unw_word_t sp = 0;
    lesson->shown_ip = ip;
    if (unw_init_remote(&cursor, address_space, lesson) == 0 &&
        unw_apply_reg_state(&cursor, row) >= 0)
        unw_get_reg(&cursor, UNW_REG_SP, &sp);
    lesson->shown_ip = lesson->address;
    return sp;
}

/* One row covers a whole PLT, with an expression in the place within a stub. */
static bool depends_on_ip(struct lesson *lesson, void *row)
{
    return caller_sp_at(lesson, row, lesson->address & -(uint64_t)CPU_STUB_SIZE) !=
           caller_sp_at(lesson, row, lesson->address | (CPU_STUB_SIZE - 1));
}

static int learn_row(void *argument, void *row, size_t size, unw_word_t start, unw_word_t end)
{
    (void)size;
    struct lesson *lesson = argument;
    bool is_asked = start <= lesson->address && lesson->address < end;
    if (!is_asked && ++lesson->extra_rows > MAX_EXTRA_ROWS)
        return lesson->answered ? -UNW_ESTOPUNWIND : 0;

    struct rule rule = {.function = (uint32_t)(lesson->function - lesson->module->start)};
    unw_cursor_t cursor = lesson->cursor;
    lesson->read_table = false;
    int status = unw_apply_reg_state(&cursor, row);
    /* Only a row with an expression goes back to the table. */
    if (lesson->read_table && depends_on_ip(lesson, row)) {
        if (!is_asked)
            return 0;
        start = lesson->address, end = start + 1;
    }
    if (is_asked && is_signal_return(lesson))
        rule.kind = RULE_SIGNAL;
    else if (status >= 0)
        rule.kind = (uint8_t)decode(&cursor, &rule);
    lesson->answered |= is_asked;
    lesson->keep(&rule, start, end, lesson->context);
    return 0;
}

static bool begin_lesson(void)
{
    for (unsigned spins = 0; spins < MAX_SPINS; spins++) {
        unsigned found = 0;
        if (atomic_compare_exchange_weak_explicit(&gate, &found, GATE_LESSON, memory_order_acquire,
                                                  memory_order_relaxed))
            return true;
        cpu_relax();
    }
    return false;
}

void learn_rules(struct memory *memory, const struct module *module, uint64_t address,
                 rule_keeper *keep, void *context)
{
    if (!address_space || !begin_lesson())
        return;
    struct lesson lesson = {.memory = memory,
                            .module = module,
                            .address = address,
                            .shown_ip = address,
                            .keep = keep,
                            .context = context};
    if (unw_init_remote(&lesson.cursor, address_space, &lesson) == 0) {
        unw_cursor_t cursor = lesson.cursor;
        unw_reg_states_iterate(&cursor, learn_row, &lesson);
    }
    if (!lesson.answered && !infer_rules(memory, module, address, keep, context))
        keep(&(struct rule){.kind = RULE_NONE}, address, address + 1, context);
    atomic_fetch_sub_explicit(&gate, GATE_LESSON, memory_order_release);
}

void learn_pause(void)
{
    atomic_fetch_add_explicit(&gate, GATE_PAUSE, memory_order_relaxed);
}

bool learn_is_under_way(void)
{
    return atomic_load_explicit(&gate, memory_order_acquire) & GATE_LESSON;
}

void learn_resume(void)
{
    atomic_fetch_sub_explicit(&gate, GATE_PAUSE, memory_order_relaxed);
}

bool learn_after_fork(void)
{
    /* A thread that is gone may have left libunwind's pool half changed: make do with the cache. */
    bool was_idle = !(atomic_exchange_explicit(&gate, 0, memory_order_relaxed) & GATE_LESSON);
    if (!was_idle)
        address_space = NULL;
    return was_idle;
}

bool learn_start(void)
{
    static unw_accessors_t accessors = {
        .find_proc_info = find_table,
        .put_unwind_info = forget_table,
        .get_dyn_info_list_addr = no_dynamic_tables,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    static bool was_tried;
    unw_addr_space_t space =
        !was_tried && embedded_link() ? unw_create_addr_space(&accessors, 0) : NULL;
    was_tried = true;
    if (space) {
        unw_set_caching_policy(space, UNW_CACHE_NONE);
        address_space = space;
    }
    return address_space;
}
