// t3 starts itself again to hide a typed code. Under qemu the host's kernel cannot run an ARM
// program, and the C library would then hand it to a shell. If the call just fails, t3 goes on.
#include <errno.h>

int execvp(const char *file, char *const arguments[]) {
    (void)file;
    (void)arguments;
    errno = ENOEXEC;
    return -1;
}
