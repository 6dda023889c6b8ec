#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "shell/shell.h"

#include <poll.h>
#include <stdarg.h>
#include <sys/signalfd.h>

void outcome_tell(const char *text, void *unused)
{
    dprintf(STDERR_FILENO, "paddock: %s\n", text);
}

_Noreturn void outcome_refuse(const char *format, ...)
{
    va_list arguments;
    char *reason;

    va_start(arguments, format);
    outcome_tell(vasprintf(&reason, format, arguments) < 0 ? "out of memory" : reason, NULL);
    va_end(arguments);
    _exit(PADDOCK_EXIT_REFUSED);
}

int outcome_catch_signals(const int *more, sigset_t *before)
{
    static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t set;
    int fd;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(relayed); i++)
        sigaddset(&set, relayed[i]);
    for (; *more; more++)
        sigaddset(&set, *more);
    fd = signalfd(-1, &set, SFD_CLOEXEC);
    sigaddset(&set, SIGPIPE);
    if (fd < 0 || sigprocmask(SIG_BLOCK, &set, before) < 0)
        outcome_refuse("cannot catch signals: %m");
    return fd;
}

bool outcome_hear_notice(int daemon)
{
    CLEANUP(wire_clear) struct wire_message note = {0};

    if (wire_receive(daemon, &note, WIRE_LENGTH_MAX) < 0)
        return false;
    if (note.header.type == WIRE_NOTICE && wire_get(&note, WIRE_TEXT))
        outcome_tell(wire_get(&note, WIRE_TEXT), NULL);
    return true;
}

static void print_note(int daemon)
{
    struct pollfd input = {.fd = daemon, .events = POLLIN};

    while (poll(&input, 1, WIRE_NOTE_PATIENCE_MS) > 0 && outcome_hear_notice(daemon))
        ;
}

/* A caller that sent the signal expects death by it: that is how Ctrl-C ends a calling script. */
_Noreturn void outcome_exit(int daemon, int wait_status, int received)
{
    sigset_t set;

    if (wait_status != 0)
        print_note(daemon);
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == received) {
        signal(received, SIG_DFL);
        sigemptyset(&set);
        sigaddset(&set, received);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        raise(received);
    }
    _exit(process_exit_code(wait_status));
}
