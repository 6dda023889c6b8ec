#include "agent/cli/homes.h"

#include "agent/cli/policy/trial.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/session/files/fence.h"
#include "agent/session/reports.h"
#include "managed/node.h"

#include <glob.h>
#include <sys/stat.h>

#define NAMED_MAX 5

/* A directory's accounts are not in /etc/passwd, and listing them can take minutes. */
static void list_homes(struct list *homes)
{
    CLEANUP(fclosep) FILE *local = fopen("/etc/passwd", "re");
    const struct passwd *entry;
    glob_t found;

    while (local && (entry = fgetpwent(local)))
        if (fence_is_for_a_person(entry->pw_uid))
            list_add(homes, entry->pw_dir);
    if (glob("/home/*", GLOB_ONLYDIR, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            list_add(homes, found.gl_pathv[i]);
        globfree(&found);
    }
    list_sort(homes);
}

static bool can_read(const struct account *account, struct settings *settings, const char *home)
{
    CLEANUP(freep) char *error = NULL;
    json_auto_t *verdict = NULL;
    struct stat folder;

    return !streq(home, "/") && !streq(home, account->entry.pw_dir) && stat(home, &folder) == 0 &&
           S_ISDIR(folder.st_mode) && folder.st_uid != account->entry.pw_uid &&
           reports_why(&account->identity, &settings, 1, "/", (const char *[]){"read", home},
                       &verdict, &error) == 0 &&
           json_is_true(json_object_get(verdict, "allowed"));
}

/* The trial has the profile that Paddock's group brings, also before the account is in it. */
void homes_warn_of_readable(const struct cli_call *call, const struct account *account,
                            json_t *warnings)
{
    CLEANUP(freep) char *error = NULL, *names = copy_text(""), *more = NULL, *text = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(trial_freep) struct trial *trial = NULL;
    CLEANUP(list_clear) struct list homes = {0};
    size_t count = 0;

    if (policy_load(PADDOCK_POLICY_DIR, &policy, &error) < 0 ||
        trial_for_call(policy, call, account->identity.name, &trial, &error) < 0 ||
        account_take_groups(account) < 0)
        return;
    list_homes(&homes);
    for (size_t i = 0; i < homes.count; i++) {
        CLEANUP(freep) char *before = NULL;

        if (!can_read(account, trial->settings, homes.items[i]) || ++count > NAMED_MAX)
            continue;
        before = names;
        names = text_format("%s%s%s", before, *before ? ", " : "", homes.items[i]);
    }
    if (count == 0)
        return;
    more = count > NAMED_MAX ? text_format(" and %zu more", count - NAMED_MAX) : copy_text("");
    text = text_format("%s can read other accounts' homes: %s%s; to hide them, set "
                       "permissions.blockReadsOutsideWorkingDirectories = true in the policy",
                       account->identity.name, names, more);
    json_array_append_new(warnings, node_text(text));
}
