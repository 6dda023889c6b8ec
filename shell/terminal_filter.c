#include "shell/terminal_filter.h"

#include "agent/lib/confine.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ARGUMENT_IS(argument, value) .conditions = {{(argument), SCMP_CMP_EQ, (value)}}
#define REQUEST_IS(request) ARGUMENT_IS(1, request)

/* The caller's terminal may be root's, so no request that types into it is among these. */
int terminal_filter_load(void)
{
    // clang-format off
    const struct confine_rule rules[] = {
        {"ioctl", REQUEST_IS(TCGETS)}, {"ioctl", REQUEST_IS(TCSETS)}, {"ioctl", REQUEST_IS(TCSETSW)},
#ifdef TCGETS2 /* which glibc uses from 2.42 on */
        {"ioctl", REQUEST_IS(TCGETS2)}, {"ioctl", REQUEST_IS(TCSETS2)}, {"ioctl", REQUEST_IS(TCSETSW2)},
#endif
        {"ioctl", REQUEST_IS(TIOCGPGRP)}, {"ioctl", REQUEST_IS(TIOCGWINSZ)},
        {"ioctl", REQUEST_IS(TIOCSWINSZ)},
        {"fcntl", ARGUMENT_IS(1, F_SETFL)}, {"fcntl", ARGUMENT_IS(1, F_SETSIG)},
        {"fcntl64", ARGUMENT_IS(1, F_SETFL)}, {"fcntl64", ARGUMENT_IS(1, F_SETSIG)},
        {"kill", ARGUMENT_IS(0, getpid())}, {"tgkill", ARGUMENT_IS(0, getpid())},
        {"getpgid"}, {"getpgrp"}, {"rt_sigaction"}, {"sendmsg"}, {NULL},
    };
    // clang-format on

    return confine_self(rules);
}
