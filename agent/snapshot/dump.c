#include "agent/snapshot/dump.h"

#include "agent/snapshot/entry.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"

#include <stdlib.h>
#include <string.h>

struct part {
    pid_t pid;
    char *text;
    size_t equal_count;
    struct buffer equals; /* the ids of the other processes that read the same */
};

struct dump {
    bool as_json;
    struct table *parts; /* by what they have in common */
};

struct dump *dump_new(bool as_json)
{
    struct dump *dump = alloc_zeroed(1, sizeof *dump);
    *dump = (struct dump){as_json, table_new(sizeof(struct part))};
    return dump;
}

void dump_free(struct dump *dump)
{
    for (uint32_t i = 0; i < table_count(dump->parts); i++) {
        struct part *part = table_value(dump->parts, i);
        free(part->text);
        free(part->equals.bytes);
    }
    table_free(dump->parts);
    free(dump);
}

static char *render(const struct dump *dump, const struct dump_entry *entry, bool shows_ids)
{
    char *text;
    size_t size;
    FILE *out = alloc_stream(&text, &size);
    if (dump->as_json)
        entry_json(entry, out);
    else
        entry_text(entry, shows_ids, out);
    fclose(out);
    return text;
}

void dump_add(struct dump *dump, const struct dump_entry *entry)
{
    bool is_new;
    char id[16], *key = render(dump, entry, !entry->parent);
    struct part *part = table_value(dump->parts, table_add(dump->parts, key, strlen(key), &is_new));
    free(key);
    if (is_new) {
        *part = (struct part){.pid = entry->pid, .text = render(dump, entry, true)};
        return;
    }
    snprintf(id, sizeof id, "%d", entry->pid);
    buffer_append_item(&part->equals, id);
    part->equal_count++;
}

static void write_text(const struct dump *dump, FILE *out)
{
    for (uint32_t i = 0; i < table_count(dump->parts); i++) {
        const struct part *part = table_value(dump->parts, i);
        fprintf(out, "%sProcess %d%s", i ? "\n" : "", part->pid, part->text);
        if (part->equal_count)
            fprintf(out, "\nThe same in %zu more process%s: %s\n", part->equal_count,
                    part->equal_count == 1 ? "" : "es", part->equals.bytes);
    }
}

static void write_json(const struct dump *dump, FILE *out)
{
    uint32_t count = table_count(dump->parts);
    for (uint32_t i = 0; i < count; i++) {
        const struct part *part = table_value(dump->parts, i);
        fprintf(out, "%s{%s%s",
                i == 0   ? ""
                : i == 1 ? ",\n  \"children\": ["
                         : ", ",
                part->text, i ? "}" : "");
    }
    fputs(count > 1 ? "]\n}\n" : "\n}\n", out);
}

void dump_write(const struct dump *dump, FILE *out)
{
    (dump->as_json ? write_json : write_text)(dump, out);
}
