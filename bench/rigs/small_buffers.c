// Preloaded into a program, this caps its socket buffers at BUFFER_LIMIT bytes, as Linux's rmem_max
// and wmem_max do. Those two hold for the whole machine, so a benchmark must not change them.
#define _GNU_SOURCE
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int setsockopt(int socket, int level, int name, const void *value, socklen_t length) {
    static const int limit = BUFFER_LIMIT;
    int is_buffer = level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF);
    if (is_buffer && *(const int *)value > limit) value = &limit;
    return syscall(SYS_setsockopt, socket, level, name, value, length);
}
