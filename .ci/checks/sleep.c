/* Preloaded into t3 by mishaps.py. Once the file $T3_SLEPT exists, the machine seems to have slept
 * for 90 s: the clocks that count sleep are that much later, and CLOCK_MONOTONIC is not. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if ((clock == CLOCK_BOOTTIME || clock == CLOCK_REALTIME) && access(getenv("T3_SLEPT"), F_OK) == 0)
        time->tv_sec += 90;
    return status;
}
