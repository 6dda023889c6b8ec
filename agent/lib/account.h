/* An account as the name service describes it. */
#pragma once

#include "agent/lib/identity.h"
#include <pwd.h>

/* Owns everything that its fields point to. */
struct account {
    struct passwd entry;
    struct settings_account identity;
    gid_t *gids;
    int n_gids;
    char **groups;
    size_t n_groups;
    bool designated;
    char *old_note, *note; /* as on disk, and as it should be; see directory.h */
    char *key;             /* is equal where the same policy and the same paths apply */
    char strings[8192];
};

/* By name, or by uid if the name is NULL. *error is one line that the caller frees. */
int account_find(const char *name, uid_t uid, struct account **account, char **error);

/* Keeps what a directory has said of the account, for when that is away. Needs root. */
int account_remember(const struct account *account);

void account_freep(struct account **owner);

/* Also true if that cannot be told. */
bool account_is_frozen(uid_t uid);

/* Whether sshd would insist on a new password. Needs root. */
bool account_password_has_expired(const char *name);

/* Gives the calling process, which is root, the account's supplementary groups. */
int account_take_groups(const struct account *account);

/* The name, or else the number, of process_login_uid(); or NULL. The caller frees it. */
char *account_login_name(pid_t pid);

/* Who is behind a process of root's, for a record: the login name, or else "root". */
char *account_person(pid_t pid);
