/*
 * paddock-terminal ROLE CHANNEL TERMINAL SERVICE: the two processes that the PAM module puts
 * between su, runuser or sudo and its caller's terminal; see pam_module/terminal.h.
 */
#include "agent/lib/process.h"
#include "agent/lib/supervise.h"
#include "shell/relay.h"
#include "shell/shell.h"

#include <linux/capability.h>

int main(int argc, char **argv)
{
    bool leads = argc == 5 && streq(argv[1], "lead");
    struct monitor monitor = {0};
    struct relay relay;

    if (argc != 5)
        outcome_refuse("paddock-terminal is started by pam_paddock.so, and not by hand");
    if (process_limit_capabilities(leads ? 1U << CAP_KILL : 0) < 0)
        outcome_refuse("cannot drop capabilities: %m");
    if (!leads) {
        relay_init(&relay, wire_number(argv[2]));
        relay_run(&relay);
    }
    monitor.client = wire_number(argv[2]);
    monitor.terminal = wire_number(argv[3]);
    monitor.command = wire_number(argv[4]);
    if (monitor.command <= 0 || (monitor.signals = supervise_catch_signals()) < 0)
        outcome_refuse("cannot lead the command's session: %m");
    /* The service may have ended already. */
    raise(SIGCHLD);
    supervise(&monitor);
}
