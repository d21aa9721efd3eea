#include "agent/observe/inert_copy.h"

#include "agent/arch/cpu.h"
#include "agent/os/kernel.h"
#include "agent/os/proc.h"
#include "agent/symbols/elf_reader.h"
#include "collapse/base/alloc.h"
#include "preload/libc/musl.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SIZE = 1 << 30,
    REACHED_ENTRY = 111, /* the exit status of a copy that is run */
    TAG_RELR_SIZE = 35,
    TAG_RELR = 36,
};

struct copy {
    const struct loaded_module *loaded;
    struct memory *memory;
    struct inert_copy *traits;
    uint8_t *bytes;
    size_t size;
};

static bool has_head(const struct stat *file)
{
    return file->st_size >= MODULE_HEAD_SIZE;
}

static int open_if_same(pid_t id, const char *root, const char *name, uint64_t fingerprint)
{
    char *path = alloc_format("/proc/%d/%s%s", id, root, name);
    int fd = proc_reopen(open(path, O_PATH | O_CLOEXEC), O_RDONLY, has_head);
    free(path);
    return elf_reader_match(fd, fingerprint);
}

int inert_copy_open_original(const struct process *process, const struct loaded_module *loaded)
{
    pid_t id = proc_live_thread(process->pid);
    int fd = open_if_same(id, "exe", "", loaded->module.fingerprint);
    return fd >= 0 || loaded->deleted
               ? fd
               : open_if_same(id, "root", loaded->path, loaded->module.fingerprint);
}

/* The copy of what the file has at an address of its own, or NULL. */
static uint8_t *place_of(const struct copy *copy, uint64_t address, size_t size)
{
    for (unsigned i = 0; i < copy->loaded->segment_count; i++) {
        const Elf64_Phdr *segment = &copy->loaded->segments[i];
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            size <= segment->p_filesz - within)
            return copy->bytes + segment->p_offset + within;
    }
    return NULL;
}

static void unrelocate(const struct copy *copy, uint64_t address)
{
    const struct module *module = &copy->loaded->module;
    uint8_t *place = place_of(copy, address, sizeof(uint64_t));
    uint64_t value = place ? bytes_u64(place, 0) : 0;
    if (!place || value < module->start || value > module->end)
        return;
    value -= module->base;
    memcpy(place, &value, sizeof value);
}

/* Most relocations overwrite their place. These add to it, so they must be taken back. */
static void unrelocate_additions(const struct copy *copy)
{
    const struct module *module = &copy->loaded->module;
    uint64_t table = 0, table_size = 0, next = 0;
    const uint8_t *place;
    for (uint64_t at = module->dynamic - module->base;
         (place = place_of(copy, at, sizeof(Elf64_Dyn))) && bytes_u64(place, 0) != DT_NULL;
         at += sizeof(Elf64_Dyn)) {
        unrelocate(copy, at + offsetof(Elf64_Dyn, d_un));
        if (bytes_u64(place, 0) == TAG_RELR)
            table = bytes_u64(place, offsetof(Elf64_Dyn, d_un));
        if (bytes_u64(place, 0) == TAG_RELR_SIZE)
            table_size = bytes_u64(place, offsetof(Elf64_Dyn, d_un));
    }
    /* An even entry is an address; an odd one is a bitmap of the 63 words that follow. */
    for (uint64_t at = 0; at < table_size && (place = place_of(copy, table + at, 8)); at += 8) {
        uint64_t entry = bytes_u64(place, 0);
        bool is_bitmap = entry & 1;
        next = is_bitmap ? next : entry;
        for (unsigned bit = is_bitmap; bit < (is_bitmap ? 64 : 1); bit++, next += 8)
            if (!is_bitmap || entry >> bit & 1)
                unrelocate(copy, next);
    }
}

static bool fill(const struct copy *copy, int original)
{
    const struct loaded_module *loaded = copy->loaded;
    if (original >= 0)
        return pread(original, copy->bytes, copy->size, 0) == (ssize_t)copy->size;
    for (unsigned i = 0; i < loaded->segment_count; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (segment->p_type == PT_LOAD &&
            !memory_read_now(copy->memory, loaded->module.base + segment->p_vaddr,
                             copy->bytes + segment->p_offset, segment->p_filesz))
            return false;
    }
    unrelocate_additions(copy);
    /* The fingerprint may cover the padding after a short first segment. */
    return memory_read_now(copy->memory, loaded->module.start, copy->bytes, MODULE_HEAD_SIZE);
}

static bool divert_musl_start(const struct copy *copy)
{
    static const char import[] = "\0" MUSL_START;
    const struct module *module = &copy->loaded->module;
    uint64_t names, size;
    uint8_t *place = module_dynamic(copy->memory, module, DT_STRTAB, &names) &&
                             module_dynamic(copy->memory, module, DT_STRSZ, &size)
                         ? place_of(copy, names - module->base, size)
                         : NULL;
    uint8_t *found = place ? memmem(place, size, import, sizeof import) : NULL;
    if (found)
        memcpy(found + 1, MUSL_TRIAL_NAME, sizeof MUSL_TRIAL_NAME);
    return found;
}

/* The loader only warns if it cannot preload a library, and then starts the program. */
static bool block_entry(const struct copy *copy)
{
    static const uint8_t code[] = {CPU_EXIT_CODE(REACHED_ENTRY)};
    uint64_t entry = bytes_u64(copy->bytes, offsetof(Elf64_Ehdr, e_entry));
    uint8_t *place = place_of(copy, entry, sizeof code);
    copy->traits->is_musl_program = copy->traits->is_for_musl && divert_musl_start(copy);
    if (entry && place && !copy->traits->is_musl_program)
        memcpy(place, code, sizeof code);
    return (place || !entry) && module_fingerprint(copy->bytes) == copy->loaded->module.fingerprint;
}

static size_t loaded_size(const struct loaded_module *loaded)
{
    size_t size = MODULE_HEAD_SIZE;
    for (unsigned i = 0; i < loaded->segment_count; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > MAX_SIZE || segment->p_filesz > MAX_SIZE)
            return 0;
        if (size < segment->p_offset + segment->p_filesz)
            size = segment->p_offset + segment->p_filesz;
    }
    return size;
}

static bool write_copy(struct copy *copy, int original, int fd, struct error *error)
{
    struct stat status;
    uint64_t needed;
    if (!module_dynamic(copy->memory, &copy->loaded->module, DT_NEEDED, &needed))
        return error_set(error, "it is linked statically");
    if (original >= 0 && fstat(original, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID))
        return error_set(error, "it is setuid or setgid");
    if (!copy->size)
        return error_set(error, "it is too large");
    if (fd < 0 && errno == ENOSYS && !kernel_suffices(error))
        return false;
    if (fd < 0 || ftruncate(fd, (off_t)copy->size) != 0 ||
        (copy->bytes = mmap(NULL, copy->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
            MAP_FAILED)
        return error_set(error, "cannot copy it: %s", strerror(errno));
    bool is_made = fill(copy, original) && block_entry(copy);
    munmap(copy->bytes, copy->size);
    return is_made || error_set(error, "cannot make a copy of it that is safe to load");
}

int inert_copy_make(const struct process *process, const struct loaded_module *loaded,
                    struct inert_copy *traits, struct error *error)
{
    struct copy copy = {loaded, process->memory, traits, .size = loaded_size(loaded)};
    int original = inert_copy_open_original(process, loaded);
    int fd = memfd_create("luasamp-copy", MFD_CLOEXEC);
    bool is_made = write_copy(&copy, original, fd, error);
    traits->is_from_memory = original < 0;
    if (original >= 0)
        close(original);
    if (!is_made && fd >= 0)
        close(fd);
    return is_made ? fd : -1;
}
