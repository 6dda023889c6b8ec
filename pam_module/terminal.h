/*
 * su, runuser and sudo hand their caller's terminal on. A job that kept it could read what is
 * typed there long after the command has ended.
 */
#pragma once

#include <security/pam_modules.h>
#include <sys/types.h>

/*
 * If this process has a terminal, it goes on in a grandchild that has a new session, and a terminal
 * of the view's in the place of the old one:
 *
 *     paddock-terminal relay    this process; carries keys, output, signals and the status
 *       paddock-monitor lead    leads the new session, so that job control works
 *         the service
 *
 * To be called on the host. The working directory may become "/". Gives -ENOKEY if the relay's user
 * does not exist.
 */
int terminal_replace(pam_handle_t *pamh, uid_t account, int view);
