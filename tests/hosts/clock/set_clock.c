/* Preloaded, it sets a program's wall clock back by an hour while a file "set_back" exists. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_REALTIME && access("set_back", F_OK) == 0)
        time->tv_sec -= 3600;
    return result;
}
