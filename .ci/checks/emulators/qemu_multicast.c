/* qemu 7 refuses two multicast options that Linux has. Preloaded, this passes over them. They only
 * choose among interfaces, and the namespace of platforms.py has just one. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int setsockopt(int descriptor, int level, int name, const void *value, socklen_t length) {
    if (level == IPPROTO_IP && (name == IP_MULTICAST_IF || name == IP_MULTICAST_ALL)) {
        return 0;
    }
    return syscall(SYS_setsockopt, descriptor, level, name, value, length);
}
