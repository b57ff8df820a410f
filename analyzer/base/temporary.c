#include "base/temporary.h"

#include <assert.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/memory.h"

/* The analyzer's only mutable globals: a signal handler can be given nothing else. */
static _Atomic(const char *) paths[256];
static atomic_bool dying;

/* Keeps other threads from making files, or freeing paths, while one thread removes them. */
static void halt_if_dying(void)
{
    while (dying)
        pause();
}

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
    halt_if_dying();
}

bool temporary_make_folder(char *pattern)
{
    temporary_add(pattern);
    if (mkdtemp(pattern))
        return true;
    temporary_forget(pattern);
    return false;
}

void temporary_forget(const char *path)
{
    replace(path, NULL);
    halt_if_dying();
}

void temporary_remove_all(void)
{
    dying = true;
    /* A later pass gets the folders that an earlier one emptied, and files that were being made. */
    for (size_t i = 0; i < 3 * COUNT_OF(paths); i++) {
        const char *path = paths[i % COUNT_OF(paths)];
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
