/*
 * Accounts and groups from LDAP, SSSD, winbind and their like. The C library reports a directory
 * that is away as one that has no such group, so Paddock keeps a note of what it has been told.
 */
#pragma once

#include "agent/lib/paths.h"

#include <grp.h>
#include <pwd.h>
#include <stdbool.h>

/*
 * One file for each designated account that owes anything to a directory, under its name. A line is
 * a group of the directory's, after one of these letters.
 */
#define DIRECTORY_NOTES PADDOCK_DATA_DIR "/accounts"

enum membership {
    MEMBERSHIP_UNKNOWN = 0,   /* the directory has no such group, or is away */
    MEMBERSHIP_NONE = '-',    /* it has the group, and does not put the account in it */
    MEMBERSHIP_LISTED = '+',  /* the group names the account */
    MEMBERSHIP_IMPLIED = '~', /* only the account's side says so: a primary or a nested group */
};

/* Whether /etc/nsswitch.conf names a source of groups besides the host's own. */
bool directory_is_in_use(void);

/* Asks each such source, since getgrnam() would stop at a local group of that name. */
void directory_visit_group(const char *name, void (*visit)(const struct group *group, void *data),
                           void *data);

enum membership directory_membership(const struct passwd *account, const char *group);

/* Whether a membership that was noted as `before` has certainly ended. */
static inline bool directory_confirms_end(enum membership before, enum membership now)
{
    return before == MEMBERSHIP_LISTED && now == MEMBERSHIP_NONE;
}

/* Sets *note, which the caller frees, or leaves it NULL if the account has none. */
int directory_read_note(const char *account, char **note);

/* With NULL, removes it. */
int directory_write_note(const char *account, const char *note);

/* What a note, which may be NULL, says of a group. */
enum membership directory_noted(const char *note, const char *group);

/*
 * designation_check(), and the directory's group of Paddock's name. An account that was designated
 * stays so until the directory says otherwise.
 */
int directory_designates(const struct passwd *account);
