/* Preloaded, prints the bytes that malloc has in use whenever the program sends itself SIGUSR2. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* It interrupts only the program's own call of kill. */
static void print_count(int number)
{
    (void)number;
    struct mallinfo2 info = mallinfo2();
    dprintf(STDOUT_FILENO, "%zu\n", info.uordblks + info.hblkhd);
}

__attribute__((constructor)) static void start(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = print_count}, NULL);
}
