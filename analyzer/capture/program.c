/* A signal sent to the whole process group (Ctrl-C, timeout(1), mpirun) reaches the command by
 * itself, and one sent to cutline alone must be passed on. Nothing in a signal says which it was,
 * and a second SIGINT often means "stop without saving". So an idle witness process stands in the
 * group: if it got the signal too, so did the command. */
#include "capture/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define WITNESS_PATIENCE_NS 10000000
#define STATUS_NOT_TRIED 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* All but those that suspend cutline along with the command. */
static sigset_t held_signals(void)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(left_alone); i++)
        sigdelset(&set, left_alone[i]);
    return set;
}

static _Noreturn void run_witness(int socket)
{
    prctl(PR_SET_NAME, "signal-witness"); /* so that `pkill cutline` misses it */
    /* It must keep nobody's pipe open. */
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (unsigned char number; read(STDIN_FILENO, &number, 1) == 1;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        unsigned char seen =
            sigtimedwait(&set, NULL, &(struct timespec){0, WITNESS_PATIENCE_NS}) > 0;
        if (write(STDIN_FILENO, &seen, 1) != 1)
            break;
    }
    _exit(0);
}

static void start_witness(struct program *program)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    program->witness = fork();
    if (program->witness == 0)
        run_witness(sockets[1]);
    close(sockets[1]);
    program->witness_socket = sockets[0];
}

static bool reached_command(const struct program *program, int signal_number)
{
    unsigned char number = signal_number, seen = 0;
    return send(program->witness_socket, &number, 1, MSG_NOSIGNAL) == 1 &&
           read(program->witness_socket, &seen, 1) == 1 && seen &&
           getpgid(program->pid) == getpgrp();
}

static _Noreturn void run_command(const struct program *program, char *const argv[],
                                  char *const settings[], int error_pipe)
{
    for (; *settings; settings++)
        putenv(*settings);
    sigaction(SIGCHLD, &program->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &program->old_mask, NULL);
    execvp(argv[0], argv);
    int cause = errno;
    _exit(write(error_pipe, &cause, sizeof cause) > 0 && cause == ENOENT ? STATUS_NOT_FOUND
                                                                         : STATUS_CANNOT_RUN);
}

bool program_start(struct program *program, char *const argv[], char *const settings[],
                   struct error *err)
{
    *program =
        (struct program){.witness_socket = -1, .wait_status = W_EXITCODE(STATUS_NOT_TRIED, 0)};
    sigset_t held = held_signals();
    sigprocmask(SIG_BLOCK, &held, &program->old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &program->old_child_action);
    start_witness(program);

    int errors[2], cause = 0;
    if (pipe2(errors, O_CLOEXEC) != 0)
        return error_set(err, "%s: %s", argv[0], strerror(errno));
    program->pid = fork();
    if (program->pid == 0)
        run_command(program, argv, settings, errors[1]);
    if (program->pid < 0)
        cause = errno;
    close(errors[1]);
    if (read(errors[0], &cause, sizeof cause) > 0)
        waitpid(program->pid, &program->wait_status, 0);
    close(errors[0]);
    return !cause || error_set(err, "%s: %s", argv[0], strerror(cause));
}

static bool asks_to_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

static void handle_signal(struct program *program, const siginfo_t *info)
{
    int number = info->si_signo;
    if (number == SIGCHLD || info->si_pid == getpid()) /* such as our own SIGPIPE or SIGXFSZ */
        return;
    program->interrupted |= asks_to_stop(number);
    /* What a command sends to its parent was meant for ours. */
    if (!reached_command(program, number))
        kill(info->si_pid == program->pid ? getppid() : program->pid, number);
}

void program_wait(struct program *program, int64_t timeout_ns)
{
    sigset_t held = held_signals();
    int64_t until_ns = clock_now_ns() + timeout_ns;
    while (!program->has_ended) {
        int64_t left_ns = until_ns - clock_now_ns();
        left_ns = left_ns < 0 ? 0 : left_ns;
        siginfo_t info;
        bool signalled =
            sigtimedwait(&held, &info,
                         &(struct timespec){left_ns / 1000000000, left_ns % 1000000000}) > 0;
        if (signalled)
            handle_signal(program, &info);
        program->has_ended = waitpid(program->pid, &program->wait_status, WNOHANG) == program->pid;
        if (!signalled)
            break;
    }
}

int program_status(const struct program *program)
{
    return WIFSIGNALED(program->wait_status) ? 128 + WTERMSIG(program->wait_status)
                                             : WEXITSTATUS(program->wait_status);
}

void program_release(struct program *program)
{
    if (program->witness_socket >= 0)
        close(program->witness_socket);
    if (program->witness > 0) {
        kill(program->witness, SIGKILL);
        waitpid(program->witness, NULL, 0);
    }
    /* What came after the command's end is too late to change its status. */
    sigset_t held = held_signals();
    for (int number; (number = sigtimedwait(&held, NULL, &(struct timespec){0, 0})) > 0;)
        program->interrupted |= asks_to_stop(number);
    sigaction(SIGCHLD, &program->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &program->old_mask, NULL);
}
