/* Which accounts Paddock confines. Calls no name service, so a directory outage changes nothing. */
#pragma once

#include <pwd.h>
#include <stdbool.h>

bool designation_is_paddock_shell(const char *shell);

/*
 * 1 if the login shell is Paddock's or the group file puts the account in Paddock's group, 0 if
 * not, and a negative errno if the file cannot be read. Root is never designated.
 */
int designation_check(const struct passwd *account, const char *group_file);

#define DESIGNATION_GROUP_FILE "/etc/group"
