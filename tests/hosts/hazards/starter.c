/* `starter WAY PROGRAM [ARGUMENT [ARGUMENT [ARGUMENT]]]` runs a program in one of the C library's
 * ways, and ends with its status. With DEAF set it first blocks and ignores every signal but
 * SIGCHLD. With ROOT set it first changes its root. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#define IS(name) (strcmp(way, name) == 0)

static void deafen(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        if (number != SIGCHLD)
            signal(number, SIG_IGN);
}

static void replace(const char *way, char **words)
{
    if (IS("execve") || IS("vfork"))
        execve(*words, words, environ);
    else if (IS("execv"))
        execv(*words, words);
    else if (IS("execvp"))
        execvp(basename(*words), words);
    else if (IS("execvpe"))
        execvpe(basename(*words), words, environ);
    else if (IS("execl"))
        execl(*words, *words, words[1], words[2], words[3], NULL);
    else if (IS("execlp"))
        execlp(basename(*words), *words, words[1], words[2], words[3], NULL);
    else if (IS("execle"))
        execle(*words, *words, words[1], words[2], words[3], NULL, environ);
    else if (IS("fexecve"))
        fexecve(open(*words, O_PATH), words, environ);
    else if (IS("execveat"))
        execveat(open("/", O_PATH), *words + 1, words, environ, 0);
    else if (IS("syscall"))
        syscall(SYS_execve, *words, words, environ);
    _exit(EXIT_FAILURE);
}

static int use_shell(const char *way, char **words)
{
    char text[4096];
    snprintf(text, sizeof text, IS("wordexp") ? "\"$(%s %s %s %s)\"" : "exec %s %s %s %s", *words,
             words[1], words[2], words[3]);
    if (IS("system"))
        return system(text); // NOLINT(cert-env33-c)
    wordexp_t expanded;
    if (IS("wordexp"))
        return wordexp(text, &expanded, WRDE_SHOWERR) != 0 || puts(*expanded.we_wordv) < 0;
    FILE *output = popen(text, "r"); // NOLINT(cert-env33-c)
    while (output && fgets(text, sizeof text, output))
        fputs(text, stdout);
    return output ? pclose(output) : -1;
}

static int start(const char *way, char **words)
{
    pid_t child = -1;
    int status = -1;
    if (IS("system") || IS("popen") || IS("wordexp"))
        return use_shell(way, words);
    if (IS("posix_spawn"))
        posix_spawn(&child, *words, NULL, NULL, words, environ);
    else if (IS("posix_spawnp"))
        posix_spawnp(&child, basename(*words), NULL, NULL, words, environ);
    else if (!IS("vfork") || (child = vfork()) == 0) // NOLINT(clang-analyzer-*)
        replace(way, words);                         // NOLINT(clang-analyzer-*)
    if (child > 0)
        waitpid(child, &status, 0);
    return status;
}

int main(int argc, char **argv)
{
    char *words[] = {"", "-", "-", "-", NULL};
    const char *root = getenv("ROOT");
    if (argc < 3 || argc > 6 || (root && (chroot(root) != 0 || chdir("/") != 0)))
        return EXIT_FAILURE;
    memcpy(words, argv + 2, (size_t)(argc - 2) * sizeof *argv);
    if (getenv("DEAF"))
        deafen();
    int status = start(argv[1], words);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
