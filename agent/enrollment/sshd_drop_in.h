/* The drop-in that turns off ssh's remote, agent and X11 forwarding for Paddock's group. */
#pragma once

#include "agent/lib/paths.h"

#include <jansson.h>

#define SSHD_PROGRAM "/usr/sbin/sshd"
#define SSHD_DROP_IN_FOLDER "/etc/ssh/sshd_config.d"
#define SSHD_DROP_IN SSHD_DROP_IN_FOLDER "/50-paddock.conf"

enum sshd_drop_in_wish {
    SSHD_DROP_IN_LEAVE,
    SSHD_DROP_IN_WRITE,  /* unless there is a file of that name */
    SSHD_DROP_IN_REMOVE, /* unless it was edited */
};

/*
 * Gives {file, action, reloaded}, with problem and fix if something failed. The action is
 * "written", "removed" or "none". After a change, a running sshd is reloaded.
 */
json_t *sshd_drop_in_apply(enum sshd_drop_in_wish wish);
