/* The descriptors that a service is about to pass on to the account. To be called on the host. */
#pragma once

#include <sys/types.h>

/*
 * Lets no directory through, which would be a way out, and no terminal but the standard
 * descriptors. A file that is open for reading cannot be changed through what the account gets.
 * The service itself keeps them all, and with them its caller's locks.
 */
int descriptors_withhold(uid_t account);

/* Puts shell commands ahead of the job file that atd has open. NULL changes nothing. */
int descriptors_prefix_job(const char *commands);

/* The descriptor of a new pseudo-terminal that this process has made for the account, or -1. */
int descriptors_find_new_terminal(uid_t account);
