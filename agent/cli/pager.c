#include "agent/cli/pager.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define LESS "/usr/bin/less"
/* Leave if it all fits, cut long lines, keep the screen's text, and leave on Ctrl-C. */
#define LESS_OPTIONS "FSXMK"

static pid_t pager;

/* Whoever may run only this command as root must not get a shell from its pager. */
static bool is_lent_rights(void)
{
    return getenv("SUDO_UID") || getenv("DOAS_USER") || getenv("PKEXEC_UID");
}

/* Gives a command for the shell, or NULL. */
static const char *choose(void)
{
    const char *wanted = getenv("PAGER"), *terminal = getenv("TERM");

    if (!terminal || streq(terminal, "dumb") || (wanted && (!*wanted || streq(wanted, "cat"))))
        return NULL;
    if (wanted && !is_lent_rights())
        return wanted;
    return access(LESS, X_OK) == 0 ? "exec " LESS : NULL;
}

static _Noreturn void run(const char *command, int input)
{
    if (dup2(input, STDIN_FILENO) >= 0 && setenv("LESS", LESS_OPTIONS, 1) == 0 &&
        (!is_lent_rights() || setenv("LESSSECURE", "1", 1) == 0))
        execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(CLI_EXIT_FINDING);
}

static int close_and_wait(void)
{
    int status = 0;

    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    TEMP_FAILURE_RETRY(waitpid(pager, &status, 0));
    return status;
}

/* The pager has to give the terminal back before the shell prompts. */
static void on_interrupt(int number)
{
    close_and_wait();
    raise(number);
}

void pager_start(const struct cli_call *call)
{
    const char *command =
        call->no_pager || call->follow || !isatty(STDOUT_FILENO) ? NULL : choose();
    int ends[2];

    if (!command || pipe2(ends, O_CLOEXEC) < 0)
        return;
    if ((pager = fork()) == 0)
        run(command, ends[0]);
    if (pager > 0) {
        if (isatty(STDERR_FILENO))
            dup2(ends[1], STDERR_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        setvbuf(stdout, NULL, _IOLBF, 0); /* keeps it in order with stderr */
        signal(SIGPIPE, SIG_IGN);
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND},
                  NULL);
    }
    close(ends[0]);
    close(ends[1]);
}

bool pager_was_left(void)
{
    return pager > 0 && ferror(stdout);
}

bool pager_finish(void)
{
    int status = pager > 0 ? close_and_wait() : 0;

    /* The shell's own two, for a command that it cannot start. */
    return !WIFEXITED(status) || (WEXITSTATUS(status) != 126 && WEXITSTATUS(status) != 127);
}
