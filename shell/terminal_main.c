/*
 * paddock-terminal relay CHANNEL RINGS PULL: stands between the caller's terminal and su, runuser
 * or sudo. The PAM module starts it under a user of its own; see pam_module/terminal.h.
 */
#include "agent/lib/process.h"
#include "shell/relay.h"
#include "shell/shell.h"
#include "shell/terminal_filter.h"

int main(int argc, char **argv)
{
    struct job_bell bell;
    struct relay relay;
    int result;

    if (argc != 5 || !streq(argv[1], "relay") || geteuid() == 0)
        outcome_refuse("paddock-terminal is started by pam_paddock.so, and not by hand");
    bell = (struct job_bell){wire_number(argv[3]), wire_number(argv[4])};
    /* The service's and its caller's other descriptors are not for this user. */
    process_close_others(STDERR_FILENO + 1, (int[]){wire_number(argv[2]), bell.rings, bell.pull},
                         3);
    relay_init(&relay, wire_number(argv[2]));
    relay.bell = &bell;
    if ((result = process_limit_capabilities(0)) < 0 || (result = terminal_filter_load()) < 0)
        outcome_refuse("cannot confine paddock-terminal: %s", strerror(-result));
    relay_run(&relay);
}
