/* On Windows, signal(number, SIG_GET) only reads the handler. Wine 8 installs SIG_GET as one, and
 * Ctrl-C then jumps to that address. Linked with --wrap=signal, this does what Windows does. */
#include <signal.h>

typedef void (*Handler)(int);

Handler __real_signal(int number, Handler handler);

Handler __wrap_signal(int number, Handler handler) {
    if (handler != SIG_GET) {
        return __real_signal(number, handler);
    }
    Handler current = __real_signal(number, SIG_IGN);
    __real_signal(number, current);
    return current;
}
