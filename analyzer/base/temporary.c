#include "base/temporary.h"

#include <assert.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/memory.h"

/* The analyzer's only mutable global: a signal handler can be given nothing else. */
static _Atomic(const char *) paths[256];

static void replace(const char *old, const char *new)
{
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *expected = old;
        if (atomic_compare_exchange_strong(&paths[i], &expected, new))
            return;
    }
    assert(old && "too many temporary files at once");
}

void temporary_add(const char *path)
{
    replace(NULL, path);
}

void temporary_forget(const char *path)
{
    replace(path, NULL);
}

void temporary_remove_all(void)
{
    for (size_t i = COUNT_OF(paths); i-- > 0;) {
        const char *path = atomic_exchange(&paths[i], NULL);
        if (path && unlink(path) != 0)
            rmdir(path);
    }
}

static void remove_and_die(int number)
{
    temporary_remove_all();
    raise(number);
}

void temporary_catch_signals(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};
    const struct sigaction action = {.sa_handler = remove_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction old;
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(fatal[i], &action, NULL);
    }
}
