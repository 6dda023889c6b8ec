/* Which accounts the host's own files designate. Calls no name service; see directory.h for that.
 */
#pragma once

#include <pwd.h>
#include <stdbool.h>

bool designation_is_paddock_shell(const char *shell);

/*
 * 1 if the login shell is Paddock's or the group file puts the account in Paddock's group, 0 if
 * not, and a negative errno if the file cannot be read. Root is never designated.
 */
int designation_check(const struct passwd *account, const char *group_file);

/* The same for the group file alone, and any group. */
int designation_is_in_group(const struct passwd *account, const char *group_file,
                            const char *group);

/* The entry in the host's own file, or NULL. Valid until the next call. */
const struct passwd *designation_find_local(const char *name);

#define DESIGNATION_PASSWD_FILE "/etc/passwd"
#define DESIGNATION_GROUP_FILE "/etc/group"
