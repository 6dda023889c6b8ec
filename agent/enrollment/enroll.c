/* Enrolling and releasing. What enroll replaced is noted, so that release can put it back. */
#include "agent/enrollment/internal.h"
#include "agent/lib/designation.h"
#include "agent/lib/directory.h"
#include "agent/lib/paths.h"
#include "managed/cache.h"

#include <limits.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#define NOTES_DIR PADDOCK_DATA_DIR "/enrolled"
#define ORDINARY_SHELL "/bin/bash"

/* The account's own files have no say in this. */
static int find_settings(const struct account *account, struct settings **settings, char **error)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    int result = policy_load(PADDOCK_POLICY_DIR, &policy, error);

    return result < 0 ? result : settings_from_policy(policy, &account->identity, settings, error);
}

static void name_note(const struct account *account, char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, NOTES_DIR "/%u.json", account->entry.pw_uid);
}

/* The first enrollment's note stays, unless the account has since become an ordinary one. */
static int write_note(const struct account *account, char **error)
{
    const struct passwd *entry = &account->entry;
    bool has_ours = designation_is_paddock_shell(entry->pw_shell);
    json_auto_t *note = json_pack("{ss sb}", "shell", has_ours ? ORDINARY_SHELL : entry->pw_shell,
                                  "managerWasMasked", enrollment_manager_is_masked(entry->pw_uid));
    char path[PATH_MAX];

    name_note(account, path);
    if (designation_check(entry, DESIGNATION_GROUP_FILE) > 0 && access(path, F_OK) == 0)
        return 0;
    mkdir(NOTES_DIR, 0700);
    if (json_dump_file(note, path, 0) < 0)
        return text_fail(error, -EIO, "cannot write %s: %s", path, strerror(errno));
    return 0;
}

/* The user manager would run units from the home directory, outside the sandbox. */
static int mask_manager(uid_t uid, bool mask, struct enrollment_outcome *outcome, char **error)
{
    char unit[32];
    int result;

    if (enrollment_manager_is_masked(uid) == mask)
        return 0;
    outcome->changed = true;
    if (outcome->is_dry)
        return 0;
    snprintf(unit, sizeof(unit), "user@%u.service", uid);
    result = ENROLLMENT_RUN(error, "systemctl", "--quiet", mask ? "mask" : "unmask", unit);
    if (result == 0 && mask && sd_booted() > 0)
        return ENROLLMENT_RUN(error, "systemctl", "--quiet", "stop", unit);
    return result;
}

static int set_membership(const struct account *account, bool member,
                          struct enrollment_outcome *outcome, char **error)
{
    int result = enrollment_is_member(account);

    if (result < 0)
        return text_fail(error, result, "cannot read /etc/group: %m");
    if (result == member)
        return 0;
    outcome->changed = true;
    if (outcome->is_dry)
        return 0;
    return ENROLLMENT_RUN(error, "gpasswd", member ? "--add" : "--delete", account->entry.pw_name,
                          PADDOCK_GROUP);
}

static int set_shell(const struct account *account, const char *shell,
                     struct enrollment_outcome *outcome, char **error)
{
    outcome->changed = true;
    if (outcome->is_dry)
        return 0;
    return ENROLLMENT_RUN(error, "usermod", "--shell", shell, "--", account->entry.pw_name);
}

/* A directory's account is designated by the group alone. */
static int designate(const struct account *account, struct enrollment_outcome *outcome,
                     char **error)
{
    int result = set_membership(account, true, outcome, error);

    if (result < 0 || designation_is_paddock_shell(account->entry.pw_shell))
        return result;
    if (designation_find_local(account->entry.pw_name))
        return set_shell(account, PADDOCK_SHELL, outcome, error);
    enrollment_warn(outcome,
                    "%s is not in /etc/passwd, so only PAM confines it; set its "
                    "login shell to " PADDOCK_SHELL " in the directory",
                    account->entry.pw_name);
    return 0;
}

/* Being in Paddock's group may bring a profile with other folders. */
static int make_folders(const char *name, struct enrollment_outcome *outcome, char **error)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    int result;

    if ((result = account_find(name, 0, &account, error)) < 0 ||
        (result = find_settings(account, &settings, error)) < 0)
        return result;
    if (!outcome->is_dry)
        account_remember(account);
    return enrollment_make_folders(account, settings, outcome, error);
}

int enrollment_enroll(const struct account *account, struct enrollment_outcome *outcome,
                      char **error)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    int result;

    if ((result = enrollment_check_account(account, error)) < 0 ||
        (result = find_settings(account, &settings, error)) < 0 ||
        (result = enrollment_check_sandbox(settings, error)) < 0 ||
        (!outcome->is_dry && (result = write_note(account, error)) < 0) ||
        (result = designate(account, outcome, error)) < 0 ||
        (result = mask_manager(account->entry.pw_uid, true, outcome, error)) < 0)
        return result;
    return make_folders(account->entry.pw_name, outcome, error);
}

/* All but the first would leave the account designated. */
static int check_release(const struct account *account, char **error)
{
    const char *const *groups = account->identity.groups;
    enum membership membership = directory_membership(&account->entry, PADDOCK_GROUP);

    if (account_is_frozen(account->entry.pw_uid))
        return text_fail(error, -EBUSY, "it is frozen, and could then log in; thaw it first");
    if (groups[0] && streq(groups[0], PADDOCK_GROUP) && account->gids[0] == account->entry.pw_gid)
        return text_fail(error, -EINVAL,
                         PADDOCK_GROUP " is its primary group; change that with usermod --gid");
    if (designation_is_paddock_shell(account->entry.pw_shell) &&
        !designation_find_local(account->entry.pw_name))
        return text_fail(error, -EREMOTE, "its login shell is set in a directory; change it there");
    if (membership == MEMBERSHIP_LISTED ||
        (membership == MEMBERSHIP_IMPLIED && enrollment_is_member(account) == 0))
        return text_fail(error, -EREMOTE,
                         "a directory puts it in the group " PADDOCK_GROUP "; change it there");
    return 0;
}

int enrollment_release(const struct account *account, struct enrollment_outcome *outcome,
                       char **error)
{
    const char *shell = ORDINARY_SHELL;
    json_auto_t *note = NULL;
    int result, was_masked = true;
    char path[PATH_MAX];

    name_note(account, path);
    note = json_load_file(path, 0, NULL);
    json_unpack(note, "{ss sb}", "shell", &shell, "managerWasMasked", &was_masked);
    if ((result = check_release(account, error)) < 0 ||
        (designation_is_paddock_shell(account->entry.pw_shell) &&
         (result = set_shell(account, shell, outcome, error)) < 0) ||
        (result = set_membership(account, false, outcome, error)) < 0 ||
        (!was_masked && (result = mask_manager(account->entry.pw_uid, false, outcome, error)) < 0))
        return result;
    outcome->changed |= account->old_note != NULL;
    if (outcome->is_dry)
        return 0;
    unlink(path);
    if ((result = directory_write_note(account->entry.pw_name, NULL)) < 0)
        return text_fail(error, result, "cannot write to " DIRECTORY_NOTES ": %m");
    return 0;
}
