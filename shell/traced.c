/*
 * A debugger starts its program with `$SHELL -c "exec PROGRAM ..."`, and counts on that very
 * process becoming the program at its next exec. So a child has a shell expand the words and open
 * the redirections, and hands the outcome back. This happens only inside the sandbox.
 */
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "shell/shell.h"

#include <fcntl.h>
#include <sys/socket.h>

#define HAND_BACK_OPTION "--paddock-hand-back"
#define HANDED_FDS 10 /* as many as a redirection can name */
#define EXEC "exec "

static bool is_debuggers_start(char **argv)
{
    char status[2048];

    if (!argv[1] || !streq(argv[1], "-c") || !argv[2] || argv[3] ||
        (!starts_with(argv[2], EXEC "/") && !starts_with(argv[2], EXEC "'/")))
        return false;
    return access(SANDBOX_FILES_DIR "/gitconfig", F_OK) == 0 &&
           process_read(AT_FDCWD, "/proc/self/status", status, sizeof(status)) > 0 &&
           process_field(status, "Seccomp", 10, 0) != 0 && getppid() > 0 &&
           process_field(status, "TracerPid", 10, 0) == (unsigned)getppid();
}

static _Noreturn void hand_back(int channel, char **argv)
{
    struct wire_message outcome = WIRE_MESSAGE(WIRE_START);

    wire_add_all(&outcome, WIRE_ARGUMENT, (const char **)argv);
    wire_add_all(&outcome, WIRE_VARIABLE, (const char **)environ);
    for (int fd = 0; fd < HANDED_FDS; fd++)
        if (fcntl(fd, F_GETFD) == 0) {
            wire_add_number(&outcome, WIRE_NUMBER, fd);
            wire_add_fd(&outcome, fd);
        }
    _exit(wire_send(channel, &outcome) < 0);
}

static _Noreturn void become(struct wire_message *outcome)
{
    char **argv = (char **)wire_get_all(outcome, WIRE_ARGUMENT);
    size_t i = 0;

    for (size_t j = 0; j < outcome->n_fds; j++)
        outcome->fds[j] = fcntl(outcome->fds[j], F_DUPFD_CLOEXEC, HANDED_FDS);
    for (int fd = 0; fd < HANDED_FDS; fd++)
        close(fd);
    WIRE_EACH (number, outcome, WIRE_NUMBER)
        if (i < outcome->n_fds)
            dup2(outcome->fds[i++], wire_number(number));
    execve(argv[0], argv, (char **)wire_get_all(outcome, WIRE_VARIABLE));
    process_exit_unstarted(argv[0]);
}

void traced_run(char **argv)
{
    struct wire_message outcome = {0};
    int ends[2], status = 0;
    pid_t child;

    if (argv[1] && streq(argv[1], HAND_BACK_OPTION) && argv[2])
        hand_back(wire_number(argv[2]), argv + 3);
    if (!is_debuggers_start(argv))
        return;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (child = fork()) < 0)
        outcome_refuse("cannot start the command: %m");
    if (child == 0) {
        execl("/bin/sh", "sh", "-c",
              text_format(EXEC PADDOCK_SHELL " " HAND_BACK_OPTION " %d %s",
                          fcntl(ends[1], F_DUPFD, HANDED_FDS), argv[2] + strlen(EXEC)),
              (char *)NULL);
        outcome_refuse("cannot run /bin/sh: %m");
    }
    close(ends[1]);
    if (wire_receive(ends[0], &outcome, WIRE_LENGTH_MAX) < 0)
        wire_clear(&outcome);
    waitpid(child, &status, 0);
    if (wire_get(&outcome, WIRE_ARGUMENT))
        become(&outcome);
    _exit(process_exit_code(status));
}
