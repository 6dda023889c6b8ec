/* What a service that uses libselinux needs from the host before it joins. */
#pragma once

/*
 * The service stays outside the sandbox's PID namespace, so it will not find itself in /proc there.
 * libselinux asks /proc for the process's context unless it has set that context itself, so this
 * has it set the one that the process has. No effect without SELinux, or without that library.
 */
void selinux_remember_context(void);
