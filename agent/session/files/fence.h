/* blockReadsOutsideWorkingDirectories: the places where people and sites keep their files. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct layout;
struct rule;

/* Marks each such place with the rule. effective.c decides what is open in them all the same. */
void fence_mark(struct layout *layout, const struct rule *rule);

/*
 * Leaves an empty folder that can be entered in the place of each hidden home. cron runs no job
 * without the account's, and a person who calls sudo usually stands in their own.
 */
void fence_keep_homes(struct layout *layout);

/* Whether the home of this local account is one of them. A system account's is its service's. */
static inline bool fence_is_for_a_person(uid_t uid)
{
    return uid == 0 || uid >= 1000;
}
