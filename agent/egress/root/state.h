/*
 * The egress's files. With a state folder they outlast the daemon; with -1 for it they are in
 * memory. Each call gives a new descriptor or a negative errno.
 */
#pragma once

#include <jansson.h>

/* The file with this name and size, zeroed if it is new. */
int state_open(int state_fd, const char *name, size_t size);

/* Replaces the rules, where a retired predecessor finds them too. */
int state_write_rules(int state_fd, const json_t *document);

/* The rules, or -EALREADY if they are still the file that `known_fd` is. */
int state_open_newer_rules(int state_fd, int known_fd);
