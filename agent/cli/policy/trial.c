#include "agent/cli/policy/trial.h"

#include "agent/cli/folder.h"
#include "agent/lib/account.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/session/files/explain.h"
#include "agent/session/reports.h"

#include <sys/stat.h>

int trial_new(const struct policy *policy, const char *name, const char *home,
              const char *const *groups, struct trial **trial, char **error)
{
    CLEANUP(trial_freep) struct trial *made = allocate(1, sizeof(*made));
    int result;

    if (home ? *home != '/' : !*name || strchr(name, '/') || *name == '.')
        return text_fail(error, -EINVAL, "an account needs a plain name, and a home from /");
    list_add(&made->texts, name);
    list_take(&made->texts, home ? explain_normalize(home) : path_join("/home", name));
    list_add(&made->texts, PADDOCK_GROUP);
    for (; groups && *groups; groups++)
        list_add(&made->texts, *groups);
    made->account =
        (struct settings_account){made->texts.items[0], geteuid(), getegid(), made->texts.items[1],
                                  (const char *const *)made->texts.items + 2};
    if ((result = settings_from_policy(policy, &made->account, &made->settings, error)) < 0)
        return result;
    *trial = take_ptr(&made);
    return 0;
}

int trial_for_call(const struct policy *policy, const struct cli_call *call, const char *name,
                   struct trial **trial, char **error)
{
    CLEANUP(account_freep) struct account *account = NULL;
    const char *const *groups = (const char *const *)call->groups.items;
    CLEANUP(freep) char *unknown = NULL;
    int result = account_find(name, 0, &account, &unknown);

    if (result < 0 && result != -ESRCH)
        return text_fail(error, result, "%s", unknown);
    return trial_new(policy, name, call->home || !account ? call->home : account->identity.home,
                     groups || !account ? groups : account->identity.groups, trial, error);
}

void trial_freep(struct trial **trial)
{
    if (!*trial)
        return;
    settings_unref((*trial)->settings);
    list_clear(&(*trial)->texts);
    free(*trial);
}

/* The planner's own code decides, on a disk that has only the home and this path. */
static int imagine(const char *root, const char *home, const char *path, bool is_folder)
{
    CLEANUP(freep) char *in_home = text_format("%s%s", root, home);
    CLEANUP(freep) char *whole = text_format("%s%s", root, path), *parent = path_parent(whole);
    int result;

    if ((result = folder_make(in_home, 0755)) < 0 ||
        (result = folder_make(is_folder ? whole : parent, 0755)) < 0)
        return result;
    return mknod(whole, S_IFREG | 0644, 0) < 0 && errno != EEXIST ? -errno : 0;
}

int trial_ask(const struct trial *trial, const char *action, const char *target, json_t **verdict,
              char **error)
{
    const char *home = trial->account.home, *scratch = getenv("TMPDIR");
    CLEANUP(freep) char *spelt = NULL, *path = NULL, *root = NULL;
    int result;

    if (streq(action, "connect") || streq(action, "request") || streq(action, "push"))
        return reports_why(&trial->account, &trial->settings, 1, "/",
                           (const char *[]){action, target}, verdict, error);
    spelt = starts_with(target, "~/") ? text_format("%s%s", home, target + 1) : copy_text(target);
    if (*spelt != '/')
        return text_fail(error, -EINVAL, "a copy of the policy needs a path from / or ~/");
    path = explain_normalize(spelt);
    root = path_join(scratch && *scratch == '/' ? scratch : "/tmp", "paddock-trial-XXXXXX");
    if (!mkdtemp(root))
        return text_fail(error, -errno, "cannot make %s: %m; set TMPDIR", root);
    result = imagine(root, home, path, spelt[strlen(spelt) - 1] == '/');
    if (result < 0)
        text_fail(error, result, "cannot try the path: %m");
    else
        result = reports_why(&trial->account, &trial->settings, 1, root,
                             (const char *[]){action, path}, verdict, error);
    folder_remove(root);
    return result;
}

struct policy *trial_load_policy(const struct cli_call *call)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *error = NULL;
    int result = call->root ? policy_inspect_copy(call->root, false, &policy)
                            : policy_inspect(PADDOCK_POLICY_DIR, NULL, &policy);

    if (result < 0)
        cli_fail("cannot read the policy: %s", strerror(-result));
    else if (policy_verdict(policy, &error) < 0)
        cli_fail("%s", error);
    else
        return take_ptr(&policy);
    return NULL;
}
