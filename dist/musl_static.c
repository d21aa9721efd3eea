/* For the static agent: stand-ins for what glibc does by loading the system's modules. Those are
 * missing, or belong to another glibc. */
#include <errno.h>
#include <iconv.h>
#include <pwd.h>
#include <stdio.h>

struct passwd *__wrap_getpwuid(uid_t uid)
{
    FILE *users = fopen("/etc/passwd", "re");
    struct passwd *user = NULL;
    if (!users)
        return NULL;
    while ((user = fgetpwent(users)) && user->pw_uid != uid)
        continue;
    fclose(users);
    return user;
}

iconv_t __wrap_iconv_open(const char *to, const char *from)
{
    (void)to, (void)from;
    errno = EINVAL;
    return (iconv_t)-1;
}

void *__wrap_dlopen(const char *name, int flags)
{
    (void)name, (void)flags;
    return NULL;
}

void *__wrap_dlsym(void *handle, const char *name)
{
    (void)handle, (void)name;
    return NULL;
}

const char *__wrap_dlerror(void)
{
    return "the luasamp for musl systems is static, and cannot load it. Save each period with -o, "
           "or push with the usual luasamp from the host or from a container that shares the pids";
}
