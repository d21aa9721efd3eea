#include "agent/symbols/lua/source_names.h"

#include "agent/symbols/lua/proof.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/walk/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SOURCE_SIZE = 16 << 20,
    MAX_KEPT_SIZE = 32 << 20,
};

void source_names_clear(struct source_names *sources)
{
    if (!sources->files)
        return;
    for (uint32_t i = 0; i < table_count(sources->files); i++)
        outline_release(table_value(sources->files, i));
    table_free(sources->files);
    *sources = (struct source_names){0};
}

/* NULL for what is no source text. */
static const struct outline *outline_of(struct source_names *sources, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > MAX_SOURCE_SIZE)
        return NULL;
    if (sources->kept_size > MAX_KEPT_SIZE)
        source_names_clear(sources);
    if (!sources->files)
        sources->files = table_new(sizeof(struct outline));
    bool is_new;
    size_t size = (size_t)status.st_size;
    uint64_t version[] = {status.st_dev, status.st_ino, size, (uint64_t)status.st_ctim.tv_sec,
                          (uint64_t)status.st_ctim.tv_nsec};
    struct outline *outline =
        table_value(sources->files, table_add(sources->files, version, sizeof version, &is_new));
    if (is_new) {
        char *text = alloc_zeroed(size + 1, 1);
        if (pread(fd, text, size, 0) == (ssize_t)size && text[0] != '\033') /* not bytecode */
            outline_scan(outline, text);
        else
            free(text);
        sources->kept_size += size + sizeof version + sizeof *outline;
    }
    return outline->text ? outline : NULL;
}

enum source_answer source_names_find(struct source_names *sources, const struct file_view *view,
                                     const char *path, const struct name *running,
                                     uint64_t began_ns, char name[NAME_MAX_SIZE])
{
    int fd = file_view_open(view, path);
    if (fd < 0)
        return SOURCE_SILENT;
    const struct outline *outline = outline_of(sources, fd);
    close(fd);
    if (!outline)
        return SOURCE_SILENT;
    const struct outline_function *function = outline_at(outline, running->line);
    /* Lua counts a function from its parenthesis, which may be on the next line. */
    const struct outline_function *near =
        function ? function : outline_at(outline, running->line - 1);
    if (near && near->is_unclear)
        return SOURCE_SILENT;
    enum proof proof = function ? proof_judge(outline, function, running) : PROOF_REFUTED;
    if (proof == PROOF_REFUTED ||
        (proof == PROOF_OF_BODY && file_view_has_changed(view, path, began_ns)))
        return SOURCE_DIFFERS;
    struct text text = text_begin(name, NAME_MAX_SIZE);
    if (function->name_size)
        text_add(&text, function->name, function->name_size);
    else
        text_add(&text, "<anonymous>", strlen("<anonymous>"));
    text_end(&text);
    return SOURCE_NAMES;
}
