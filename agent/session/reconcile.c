/* What has to happen between commands: mending views, following the policy, ending old rules. */
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/session/files/views_narrow.h"
#include "agent/session/link.h"
#include "agent/session/masking/masking.h"
#include "agent/session/planner.h"
#include "agent/session/program_rules.h"
#include "agent/session/reports.h"

#include <sys/param.h>

/* The mount namespaces in use, sorted by id. */
struct uses {
    struct view_use *all;
    size_t count;
};

static void uses_done(struct uses *uses)
{
    free(uses->all);
}

static struct uses read_uses(const struct wire_message *job)
{
    struct uses uses = {allocate(2, sizeof(*uses.all))};

    WIRE_EACH (id, job, FIELD_VIEW) {
        uses.all = grow(uses.all, uses.count, sizeof(*uses.all));
        uses.all[uses.count++] = (struct view_use){strtoull(id, NULL, 10)};
    }
    qsort(uses.all, uses.count, sizeof(*uses.all), compare_inodes);
    return uses;
}

static struct view_use *find_use(const struct uses *uses, ino_t id)
{
    return bsearch(&id, uses->all, uses->count, sizeof(*uses->all), compare_inodes);
}

/* Keeps the last valid settings if the files are now bad. */
static int reread_boundary(struct planner *planner, char **error)
{
    struct settings *current;
    int result = reports_settings(planner->cache, NULL, false, &current, error);

    if (result < 0)
        return result;
    settings_unref(planner->sandbox->boundary);
    planner->sandbox->boundary = current;
    return 0;
}

/* False while the managed policy is invalid. */
static bool follow_boundary(struct planner *planner)
{
    CLEANUP(freep) char *ignored = NULL;
    struct sandbox_plan *sandbox = planner->sandbox;
    bool valid;

    project_watch(&sandbox->user);
    valid = reread_boundary(planner, &ignored) == 0;
    sandbox->user_unread = !valid && (sandbox->user_unread || !sandbox->boundary);
    return valid ||
           settings_cache_follow(planner->cache, sandbox->boundary, false, &sandbox->boundary) == 0;
}

/* What a released account has left running gets no host, and so no secret. */
static int apply_network(struct sandbox_plan *sandbox, char **error)
{
    struct settings *list[PROJECTS_MAX + 1];
    size_t count =
        !sandbox->released && !sandbox->user_unread ? planner_list_settings(sandbox, list) : 0;
    int result;

    if (!sandbox->boundary || (count == 0 && sandbox->cut_off))
        return 0;
    result = proxy_config_set(sandbox->proxy, list, count, error);
    views_trust_proxy(sandbox->views, sandbox->proxy->trust_is_current);
    sandbox->cut_off = count == 0 && result == 0;
    return result < 0 ? result : program_rules_store(sandbox, error);
}

int planner_add_project(struct planner *planner, ino_t view, bool scrub, struct settings *settings,
                        char **error)
{
    struct sandbox_plan *sandbox = planner->sandbox;
    CLEANUP(settings_unrefp) struct settings *before = settings_ref(sandbox->boundary);
    int result = reread_boundary(planner, error);

    if (result < 0)
        return result;
    /* The others' settings repeat the boundary's rules, so they must not lag behind it. */
    if (sandbox->boundary != before)
        projects_follow(&sandbox->projects, planner->cache, sandbox->boundary, true);
    sandbox->user_unread = sandbox->released = false;
    result = projects_add(&sandbox->projects, view, scrub, settings, error);
    return result < 0 ? result : apply_network(sandbox, error);
}

/* Drops the projects that have no process, and brings the others' settings up to date. */
static void review_projects(struct planner *planner, const struct uses *uses, bool boundary_changed)
{
    struct projects *projects = &planner->sandbox->projects;

    for (size_t i = projects->count; i-- > 0;)
        if (!find_use(uses, projects->all[i]->view))
            projects_remove(projects, i);
    projects_follow(projects, planner->cache, planner->sandbox->boundary, boundary_changed);
    for (size_t i = 0; i < projects->count; i++)
        find_use(uses, projects->all[i]->view)->settings = projects->all[i]->settings;
}

/* Nothing tells which view a nested sandbox came from, so any change of settings makes it old. */
static void note_live_rules(struct sandbox_plan *sandbox, const struct uses *uses)
{
    struct live_rules *live = allocate(uses->count, sizeof(*live));
    const char *digest = sandbox->boundary ? settings_digest(sandbox->boundary) : "";

    for (size_t i = 0; i < uses->count; i++) {
        const struct view_use *use = &uses->all[i];
        const struct live_rules *before =
            sandbox->live
                ? bsearch(&use->id, sandbox->live, sandbox->n_live, sizeof(*live), compare_inodes)
                : NULL;

        live[i] = before ? *before : (struct live_rules){use->id};
        if (!*live[i].digest)
            snprintf(live[i].digest, sizeof(live[i].digest), "%s",
                     *sandbox->last_digest ? sandbox->last_digest : digest);
        if (!use->old_rules && (use->settings || streq(live[i].digest, digest)))
            live[i].old_since = 0;
        else if (live[i].old_since == 0)
            live[i].old_since = clock_now(CLOCK_MONOTONIC);
    }
    snprintf(sandbox->last_digest, sizeof(sandbox->last_digest), "%s", digest);
    free(sandbox->live);
    sandbox->live = live;
    sandbox->n_live = uses->count;
}

/* When its processes must end, by the monotonic clock. */
static uint64_t find_end(const struct settings *boundary, const struct live_rules *live)
{
    int64_t seconds;

    if (!boundary || live->old_since == 0)
        return UINT64_MAX;
    if ((seconds = settings_integer(boundary, KEY_DRAIN_TIMEOUT)) >= 0)
        return live->old_since + seconds * SECOND;
    return streq(settings_string(boundary, KEY_ON_POLICY_CHANGE), "kill") ? 0 : UINT64_MAX;
}

static void end_old_rules(const struct sandbox_plan *sandbox, struct wire_message *result)
{
    for (size_t i = 0; i < sandbox->n_live; i++) {
        if (sandbox->live[i].old_since == 0)
            continue;
        wire_add_bits(result, FIELD_VIEW, sandbox->live[i].view);
        if (find_end(sandbox->boundary, &sandbox->live[i]) <= clock_now(CLOCK_MONOTONIC))
            views_evict(sandbox->live[i].view,
                        "they ran under file rules that the policy has replaced");
    }
}

uint64_t planner_find_due(struct planner *planner)
{
    const struct sandbox_plan *sandbox = planner->sandbox;
    uint64_t due = views_have_news(sandbox->views) || !sandbox->user.is_current ? 0 : UINT64_MAX;

    for (size_t i = 0; i < sandbox->projects.count; i++)
        due = sandbox->projects.all[i]->is_current ? due : 0;
    for (size_t i = 0; i < sandbox->n_live; i++)
        due = MIN(due, find_end(sandbox->boundary, &sandbox->live[i]));
    return due;
}

/* A failure of the network must not keep the views from being mended. */
int planner_reconcile(struct planner *planner, const struct wire_message *job,
                      struct wire_message *result, char **error)
{
    struct sandbox_plan *sandbox = planner->sandbox;
    CLEANUP(settings_unrefp) struct settings *before = settings_ref(sandbox->boundary);
    CLEANUP(uses_done) struct uses uses = read_uses(job);
    CLEANUP(freep) char *later_error = NULL;
    bool valid = follow_boundary(planner);
    int network, files;

    sandbox->released = wire_get_bits(job, FIELD_FLAGS) & RECONCILE_RELEASED;
    review_projects(planner, &uses, sandbox->boundary != before);
    network = apply_network(sandbox, error);
    masking_refresh(sandbox->proxy);
    files = views_maintain(sandbox->views, valid ? sandbox->boundary : NULL, uses.all, uses.count,
                           network < 0 ? &later_error : error);
    if (valid)
        note_live_rules(sandbox, &uses);
    end_old_rules(sandbox, result);
    return network < 0 ? network : files;
}
