/*
 * A command that has moved to the account's slice must still end with its caller's unit. So a
 * stand-in stays in the caller's control group while the command's scope has a process. The scope
 * gets each signal that the stand-in gets, and SIGKILL if that is killed. Whatever the unit's
 * KillMode= would have done to the command is then done.
 */
#pragma once

/* Starts the stand-in, in that group. Gives the descriptor for tether_watch(), or a negative errno.
 */
int tether_leave(const char *group);

/* Starts the process that passes its signals on. `group` is the scope's. Both outlive the caller.
 */
int tether_watch(int stand_in, const char *scope, const char *group);
