/* The planner's state for one sandbox, from the broker's news of it to its end. */
#include "agent/session/link.h"
#include "agent/session/masking/masking.h"
#include "agent/session/planner.h"
#include "agent/session/reports.h"

/* More than this many in one sandbox are only listed by `show`. */
#define FINDINGS_MAX 256

static const char *mask_file(void *data, const char *pattern, const char *path, const char *content)
{
    const struct sandbox_plan *sandbox = data;
    const struct settings *settings = sandbox->preparing ? sandbox->preparing : sandbox->boundary;

    return settings ? masking_mask_file(sandbox->proxy, settings, pattern, path, content) : NULL;
}

static void record_finding(void *data, const char *path, const char *reason)
{
    struct list *known = &((struct sandbox_plan *)data)->findings;

    if (known->count < FINDINGS_MAX && !list_has(known, path) &&
        link_record(AUDIT_FINDING, AUDIT_FIELDS({"PATH", path}, {"REASON", reason}), NULL,
                    ": %.300s: %s", path, reason) == 0)
        list_add(known, path);
}

static void free_sandbox(struct sandbox_plan *sandbox)
{
    if (!sandbox)
        return;
    views_free(sandbox->views);
    proxy_config_free(sandbox->proxy);
    while (sandbox->projects.count > 0)
        projects_remove(&sandbox->projects, sandbox->projects.count - 1);
    settings_unref(sandbox->boundary);
    list_clear(&sandbox->findings);
    closep(&sandbox->root);
    closep(&sandbox->inspector);
    project_done(&sandbox->user);
    free(sandbox->program_rules);
    free(sandbox->live);
    free(sandbox);
}

/* After a restart, the projects are what the processes' working directories say. */
static void find_project(struct planner *planner, const char *place)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *ignored = NULL;

    if (reports_settings(planner->cache, strchr(place, '/'), false, &settings, &ignored) == 0)
        projects_add(&planner->sandbox->projects, strtoull(place, NULL, 10), false, settings,
                     &ignored);
}

void planner_follow_sandbox(struct planner *planner, struct wire_message *job)
{
    if (wire_get(job, FIELD_SANDBOX)) {
        free_sandbox(take_ptr(&planner->sandbox));
        link_set_base(job->n_fds > 0 ? job->fds[0] : -1);
    }
    if (job->n_fds > 0) {
        struct sandbox_plan *sandbox = planner->sandbox = allocate(1, sizeof(*sandbox));

        sandbox->root = take_fd(&job->fds[0]);
        sandbox->inspector = -1;
        project_init(&sandbox->user, planner->account.home);
        sandbox->proxy = proxy_config_new(planner->account.name, true);
        sandbox->views = views_new(
            &(struct views_options){planner->account, mask_file, record_finding, sandbox,
                                    sandbox->root, .has_landlock = planner->has_landlock,
                                    .can_forbid_new_files = planner->can_forbid_new_files});
        WIRE_EACH (place, job, FIELD_PLACE)
            find_project(planner, place);
    }
    if (planner->sandbox)
        views_take_news(planner->sandbox->views, job);
}
