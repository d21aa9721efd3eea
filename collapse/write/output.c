#include "collapse/write/output.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/write/mark.h"
#include "collapse/write/write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_MODE = 0644,
    NAME_ATTEMPTS = 100,
    BUFFER_SIZE = 64 * 1024,
};

static bool fail(const char *path, struct error *error)
{
    return error_set(error, "cannot write %s: %s", strcmp(path, "-") ? path : "to standard output",
                     strerror(errno));
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* These name an open descriptor: replacing the file behind it would cut its owner off. */
static bool names_descriptor(const char *path)
{
    return strcmp(path, "/dev/stderr") == 0 || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/self/fd/");
}

/* Sets the target, unless the path is to be written in place. Fails with errno. */
static bool find_target(struct output *output, mode_t *mode)
{
    struct stat status;
    *mode = FILE_MODE;
    if (stat(output->path, &status) != 0) {
        if (errno != ENOENT || !*output->path)
            return false;
        output->target = alloc_string(output->path);
        return true;
    }
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    if (faccessat(AT_FDCWD, output->path, W_OK, AT_EACCESS) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || names_descriptor(output->path))
        return true;
    *mode &= status.st_mode;
    output->target = realpath(output->path, NULL);
    return output->target != NULL;
}

/* Not mkstemp, whose mode could be corrected only by changing the umask to read it. */
static int create_temporary(struct output *output, mode_t mode)
{
    const char *slash = strrchr(output->target, '/');
    int folder_size = slash ? (int)(slash + 1 - output->target) : 0;
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char *name = mark_temporary_name(output->owner);
        free(output->temporary);
        output->temporary = alloc_format("%.*s%s", folder_size, output->target, name);
        free(name);
        int descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

static void release(struct output *output)
{
    free(output->buffer);
    free(output->target);
    free(output->temporary);
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    return output_open_owned(output, path, NULL, error);
}

bool output_open_owned(struct output *output, const char *path, const char *owner,
                       struct error *error)
{
    *output = (struct output){.path = path, .owner = owner};
    if (is_standard_output(path)) {
        output->file = stdout;
        return true;
    }
    mode_t mode;
    int descriptor = -1;
    if (find_target(output, &mode))
        descriptor = output->target ? create_temporary(output, mode)
                                    : open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (descriptor >= 0 && (output->file = fdopen(descriptor, "w"))) {
        output->buffer = alloc_zeroed(BUFFER_SIZE, 1);
        setvbuf(output->file, output->buffer, _IOFBF, BUFFER_SIZE);
        return true;
    }
    fail(path, error);
    if (descriptor >= 0) {
        close(descriptor);
        if (output->temporary)
            unlink(output->temporary);
    }
    release(output);
    return false;
}

static bool put_mark(const struct output *output, struct error *error)
{
    return !output->owner || !output->temporary ||
           mark_put(fileno(output->file), output->owner, output->target) ||
           error_set(error,
                     "cannot write %s: its file system does not keep a file's time to the "
                     "nanosecond, by which --keep knows its own files; choose another folder",
                     output->path);
}

bool output_close(struct output *output, struct error *error)
{
    bool written = fflush(output->file) == 0 && !ferror(output->file);
    if (!written)
        fail(output->path, error);
    written = written && put_mark(output, error);
    if (output->file != stdout && fclose(output->file) != 0 && written)
        written = fail(output->path, error);
    if (output->temporary && written && rename(output->temporary, output->target) != 0)
        written = fail(output->path, error);
    if (output->temporary && !written)
        unlink(output->temporary);
    release(output);
    return written;
}

bool write_check_owned(const char *path, const char *owner, struct error *error)
{
    struct output output;
    if (!output_open_owned(&output, path, owner, error))
        return false;
    bool is_marked = put_mark(&output, error);
    fclose(output.file);
    if (output.temporary)
        unlink(output.temporary);
    release(&output);
    return is_marked;
}

bool write_check(const char *path, struct error *error)
{
    if (is_standard_output(path))
        return true;
    struct output output = {.path = path};
    mode_t mode;
    bool writable = find_target(&output, &mode);
    if (writable && output.target) {
        int descriptor = create_temporary(&output, mode);
        writable = descriptor >= 0;
        if (writable) {
            close(descriptor);
            unlink(output.temporary);
        }
    }
    if (!writable)
        fail(path, error);
    release(&output);
    return writable;
}
