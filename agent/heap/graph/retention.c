#include "agent/heap/graph/retention.h"

#include "agent/heap/graph/objects.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>

extern const struct object_reader *const __start_luasamp_object_readers[] __attribute__((weak));
extern const struct object_reader *const __stop_luasamp_object_readers[] __attribute__((weak));

void retention_init(struct retention *retention)
{
    *retention = (struct retention){.remarks = table_new(0), .services = table_new(0)};
    paths_init(&retention->paths);
    tree_init(&retention->boxes);
}

void retention_free(struct retention *retention)
{
    paths_free(&retention->paths);
    tree_free(&retention->boxes);
    table_free(retention->remarks);
    table_free(retention->services);
    free(retention->weights);
}

const struct object_reader *retention_reader(const char *walker)
{
    for (const struct object_reader *const *reader = __start_luasamp_object_readers;
         reader < __stop_luasamp_object_readers; reader++)
        if (strcmp((*reader)->walker, walker) == 0)
            return *reader;
    return NULL;
}

void retention_remark(struct retention *retention, const char *text)
{
    table_add(retention->remarks, text, strlen(text), NULL);
}

static void add_counts(struct retention *retention, const struct objects *objects)
{
    for (const struct vm *vm = objects->vms; vm < objects->vms + objects->vm_count; vm++) {
        retention->vm_count += vm->is_shown;
        if (!vm->is_shown || !vm->own_count)
            continue;
        retention->own_count += vm->own_count;
        retention->mismatch +=
            vm->found > vm->own_count ? vm->found - vm->own_count : vm->own_count - vm->found;
    }
}

bool retention_add(struct retention *retention, const struct object_reader *reader,
                   const struct heap_input *input, struct error *error)
{
    struct objects objects = {
        retention,
        reader,
        .image = input->image,
        .blocks = alloc_zeroed(input->image->count + 1, sizeof(struct address_block *)),
        .keys = table_new(sizeof(uint32_t)),
        .tokens = table_new(sizeof(uint32_t)),
    };
    objects.self = reader->open(&objects, input, error);
    if (objects.self && objects.vm_count) {
        objects_index(&objects);
        objects_reach(&objects);
        objects_retain(&objects);
        add_counts(retention, &objects);
    }
    if (objects.self)
        reader->close(objects.self);
    if (retention->paths.is_full)
        retention_remark(retention,
                         "The heap has too many different paths, so the longest end in [...].");
    objects_free(&objects);
    return objects.self != NULL;
}
