/*
 * paddock-init: the first process of a base, which lasts as long as it does. It needs no
 * capability, since Ubuntu's AppArmor profile leaves bwrap's children none.
 */
#include "agent/root/base/init.h"

#include "agent/lib/allowlist.h"
#include "agent/lib/process.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>

static void end(int number)
{
    _exit(EXIT_SUCCESS);
}

int main(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    sigset_t none;

    if (getpid() != 1)
        errx(EXIT_FAILURE, "only paddockd starts this program");
    if (fcntl(INIT_LOCK_FD, F_SETLK, &lock) < 0)
        err(EXIT_FAILURE, "cannot lock the sandbox's state");
    if (process_limit_capabilities(0) < 0)
        err(EXIT_FAILURE, "cannot drop capabilities");

    /* A namespace's first process gets only the signals that it handles, and shutdown sends this.
     */
    signal(SIGTERM, end);
    /* The kernel reaps the orphans of a process that ignores SIGCHLD, so this one never wakes. */
    signal(SIGCHLD, SIG_IGN);
    sigemptyset(&none);
    if (ALLOWLIST_LOAD(SYS_write, SYS_close_range, SYS_rt_sigsuspend) < 0)
        err(EXIT_FAILURE, "cannot load its seccomp filter");
    if (write(STDERR_FILENO, "", 1) != 1)
        return EXIT_FAILURE;
    process_close_others(0, (int[]){INIT_LOCK_FD, INIT_KEPT_FD}, 2);
    for (;;)
        sigsuspend(&none);
}
