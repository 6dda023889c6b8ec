/* Reads the system's service files and their drop-ins, and so works without systemd. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* Where `paddock wrap` writes, for a unit's name. */
#define UNITS_WRAPPER "zz-paddock.conf"
#define UNITS_WRAPPER_FORMAT "/etc/systemd/system/%s.d/" UNITS_WRAPPER

/*
 * A new object with an array of values for each key of [Service], or NULL if there is no such unit.
 * `unwrapped` leaves out what `paddock wrap` wrote.
 */
json_t *units_read(const char *name, bool unwrapped);

/* The value that counts of a key that has one, or "". */
const char *units_value(const json_t *unit, const char *key);

/* User=, with %i as the name has it. The caller frees it. */
char *units_user(const json_t *unit, const char *name);

bool units_is_command_key(const char *key);

/* NULL if the command runs as root or starts Paddock's shell. Otherwise its program, which the
 * caller frees. */
char *units_find_unconfined(const char *command);

/* Whether it has several commands, with " ; " between them. */
bool units_is_compound(const char *command);

/* The first such program of a unit's, or NULL. The caller frees it. */
char *units_first_unconfined(const json_t *unit);

/* A new object that maps the name of each of the account's units to that program. A template counts
 * for its enabled instances. */
json_t *units_skipping_shell(const char *account, uid_t uid);
