/*
 * The egress's files. With a state folder they outlast the daemon; with -1 for it they are in
 * memory. A call that gives an int gives a new descriptor or a negative errno.
 */
#pragma once

#include <stddef.h>

#define STATE_NAMES "egress-names"
#define STATE_RULES "egress-rules" /* where a retired predecessor finds them too */

/* The file with this name and size, zeroed if it is new. */
int state_open(int state_fd, const char *name, size_t size);

/* Replaces the file in one step. */
int state_write(int state_fd, const char *name, const char *text);

/* The file, or -EALREADY if it is still the one that `known_fd` is. */
int state_open_newer(int state_fd, const char *name, int known_fd);
