/* "Run here": the shell is in the right view. It stays as the parent, to report how things end. */
#include "agent/lib/environment.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "shell/descriptors.h"
#include "shell/shell.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

/* /proc/PID/environ shows this very memory. */
static const char **take_environment(const struct wire_message *answer)
{
    const char **environment = environment_apply(answer, (const char **)environ);

    if (!environment)
        outcome_refuse("out of memory");
    for (char **entry = environ; *entry; entry++)
        if (environment_removes(answer, *entry))
            explicit_bzero(*entry, strlen(*entry));
    return environment;
}

static _Noreturn void run(const struct wire_message *answer, char **argv)
{
    const char *program = wire_get(answer, WIRE_PROGRAM), *name = wire_get(answer, WIRE_ARGUMENT);

    if (!program) {
        execvp(argv[0], argv);
        process_exit_unstarted(argv[0]);
    }
    if (name)
        argv[0] = (char *)name;
    execv(program, argv);
    outcome_refuse("cannot run the shell %s: %m", program);
}

/* What the terminal sends reaches the command by itself, except a hang-up to a session's leader. */
static void relay(const struct signalfd_siginfo *received, pid_t command)
{
    bool hang_up = received->ssi_signo == SIGHUP && getsid(0) == getpid();

    if (received->ssi_code == SI_KERNEL ? !hang_up : (pid_t)received->ssi_pid == command)
        return;
    kill(command, (int)received->ssi_signo);
    if (hang_up)
        kill(command, SIGCONT);
}

static _Noreturn void await(int daemon, int signals, pid_t command)
{
    struct pollfd inputs[] = {{signals, POLLIN}, {daemon, POLLIN}};
    struct signalfd_siginfo received;
    int status = 0, last = 0;

    for (;;) {
        if (poll(inputs, COUNT(inputs), -1) > 0 && inputs[1].revents &&
            !outcome_hear_notice(daemon))
            inputs[1].fd = -1;
        if (!inputs[0].revents)
            continue;
        if (TEMP_FAILURE_RETRY(read(signals, &received, sizeof(received))) < 0)
            outcome_refuse("cannot wait for the command: %m");
        if (received.ssi_signo != SIGCHLD) {
            last = (int)received.ssi_signo;
            relay(&received, command);
        } else if (waitpid(command, &status, WNOHANG) == command) {
            wire_send_number(daemon, WIRE_EXITED, status);
            outcome_exit(daemon, status, last);
        }
    }
}

_Noreturn void here_run(int daemon, const struct wire_message *answer, char **argv)
{
    const char *directory = wire_get(answer, WIRE_DIRECTORY);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int inherited[WIRE_FDS_MAX], signals;
    size_t count;
    sigset_t before;
    pid_t command;

    environ = (char **)take_environment(answer);
    count = descriptors_make_safe(true, inherited, COUNT(inherited));
    if (directory && chdir(directory) < 0)
        outcome_refuse("cannot start in the first workspace: %m");
    signals = outcome_catch_signals((int[]){SIGCHLD, 0}, &before);
    command = fork();
    if (command < 0)
        outcome_refuse("cannot start the command: %m");
    if (command == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        run(answer, argv);
    }
    descriptors_release(inherited, count < COUNT(inherited) ? count : COUNT(inherited));
    await(daemon, signals, command);
}
