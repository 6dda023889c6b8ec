/* Brings narrower rules to the commands that are running. */
#include "agent/lib/identity.h"
#include "agent/lib/text.h"
#include "agent/planner/files/record.h"
#include "agent/planner/files/views_state.h"

struct change {
    const struct settings_account *account;
    struct layout *before, *after;
};

static bool is_lost(void *data, const char *path, bool writes)
{
    const struct change *change = data;
    CLEANUP(identity_restore) struct identity before = identity_assume(change->account);
    enum access had = layout_look_up(change->before, path)->effective.access;
    enum access has = layout_look_up(change->after, path)->effective.access;

    return has < had && (writes || has <= ACCESS_HIDDEN);
}

static void evict(struct views *views, ino_t id, const char *reason, struct change *change)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    if (views->options.evict)
        views->options.evict(views->options.userdata, id, reason, change ? is_lost : NULL, change);
}

void views_evict(struct views *views, ino_t id, const char *reason)
{
    evict(views, id, reason, NULL);
}

bool views_boundary_narrows(const struct views *views, const struct plan *before)
{
    CLEANUP(plan_unrefp) struct plan *narrowed = NULL;

    return plan_cannot_narrow(before, views->boundary) ||
           plan_narrow(before, views->boundary, views->boundary, &narrowed) < 0 || narrowed;
}

static int narrow(struct views *views, struct entry *entry, const struct view_use *use,
                  char **error)
{
    CLEANUP(plan_unrefp) struct plan *own = NULL, *narrowed = NULL;
    CLEANUP(layout_freep) struct layout *before = NULL;
    int result = plan_new(&views->options.account,
                          use->settings ? use->settings : views->boundary_settings, &own);

    /* Under the same boundary, a project can still have lost what an unlock let it add. */
    if (result == 0)
        result = plan_narrow(entry->plan, use->old_rules ? views->boundary : own, own, &narrowed);
    if (result < 0 || !narrowed)
        return result;
    entry->offered = false;
    plan_unref(entry->plan);
    entry->plan = take_ptr(&narrowed);
    before = take_ptr(&entry->layout);
    if ((result = views_repair_from(views, entry, before, error)) < 0)
        return result;
    evict(views, entry->id, "they had a file or folder open that the policy now denies",
          &(struct change){&views->options.account, before, entry->layout});
    return record_save(views->options.state, entry->id, entry->plan, &entry->admitted);
}

void views_narrow(struct views *views, struct entry *entry, const struct view_use *use)
{
    CLEANUP(freep) char *error = NULL;

    if (entry->narrowed_for == views->boundary_version)
        return;
    if (plan_cannot_narrow(entry->plan, views->boundary))
        views_evict(views, entry->id,
                    "the policy took back a setting that only a new command can lose");
    else if (narrow(views, entry, use, &error) < 0)
        views_evict(views, entry->id, error ? error : "the narrower policy cannot be applied");
    else
        entry->narrowed_for = views->boundary_version;
}
