#include "hooks.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "libraries.h"
#include "redirect.h"
#include "session.h"

/* From CUPTI 13 on. */
static CUptiResult (*subscribe_v2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *);

/* Every client starts with one of these. */

static CUptiResult on_subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                void *data)
{
    session_yield();
    return cupti.Subscribe(handle, callback, data);
}

static CUptiResult on_subscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                   void *data, void *parameters)
{
    session_yield();
    return subscribe_v2(handle, callback, data, parameters);
}

static CUptiResult on_register_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                         CUpti_BuffersCallbackCompleteFunc complete)
{
    session_yield();
    return cupti.ActivityRegisterCallbacks(request, complete);
}

static CUptiResult on_register_clock(CUpti_TimestampCallbackFunc clock)
{
    session_yield();
    return cupti.ActivityRegisterTimestampCallback(clock);
}

/* Some enable their kinds before they register for buffers. */
static CUptiResult on_enable(CUpti_ActivityKind kind)
{
    session_yield();
    return cupti.ActivityEnable(kind);
}

/* How the workers of Python's multiprocessing end. */
static void on_quick_exit(int status)
{
    session_leave(SPOOL_QUICK_EXIT);
    _exit(status);
}

static int run_exec(bool search_path, const char *file, char *const argv[], char *const envp[])
{
    session_leave(SPOOL_EXEC);
    int result = search_path ? execvpe(file, argv, envp) : execve(file, argv, envp);
    session_stay();
    return result;
}

static int on_execve(const char *file, char *const argv[], char *const envp[])
{
    return run_exec(false, file, argv, envp);
}

static int on_execv(const char *file, char *const argv[])
{
    return run_exec(false, file, argv, environ);
}

static int on_execvp(const char *file, char *const argv[])
{
    return run_exec(true, file, argv, environ);
}

/* On the stack, because the caller may be the child of vfork. */
static int run_exec_list(bool search_path, const char *file, char *first, va_list rest)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, char *))
        count++;
    va_end(counting);

    char **argv = __builtin_alloca(count * sizeof *argv);
    argv[0] = first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return run_exec(search_path, file, argv, environ);
}

static int on_execl(const char *file, char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = run_exec_list(false, file, first, rest);
    va_end(rest);
    return result;
}

static int on_execlp(const char *file, char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = run_exec_list(true, file, first, rest);
    va_end(rest);
    return result;
}

#define TO(function) ((void (*)(void))(function))

void hooks_install(void)
{
    static const struct redirect redirects[] = {
        {"cuptiSubscribe", TO(on_subscribe)},
        {"cuptiSubscribe_v2", TO(on_subscribe_v2)},
        {"cuptiActivityRegisterCallbacks", TO(on_register_callbacks)},
        {"cuptiActivityRegisterTimestampCallback", TO(on_register_clock)},
        {"cuptiActivityEnable", TO(on_enable)},
        {"_exit", TO(on_quick_exit)},
        {"_Exit", TO(on_quick_exit)},
        {"execve", TO(on_execve)},
        {"execv", TO(on_execv)},
        {"execvp", TO(on_execvp)},
        {"execl", TO(on_execl)},
        {"execlp", TO(on_execlp)},
        {NULL, NULL},
    };
    void *address = dlsym(cupti.handle, "cuptiSubscribe_v2");
    memcpy(&subscribe_v2, &address, sizeof address);
    redirect_apply(redirects, cupti.handle);
    dlerror(); /* a failed lookup is not the program's error */
}
