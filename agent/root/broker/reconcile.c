/* What has to happen between commands: the planner mends the views, and the ceiling is enforced. */
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/sandbox.h"

/* Commands come in bursts, and should not each have to make the reservations again. */
#define REST_AFTER (SECOND * 3 / 2)
#define FAILURES_MAX 3

/* The mount namespaces in use: views, and sandboxes that are nested in them. */
struct survey {
    struct view_table *views; /* or NULL */
    ino_t *ids;
    size_t count;
};

static void survey_done(struct survey *survey)
{
    free(survey->ids);
}

static int survey_add(const struct census_process *process, void *data)
{
    struct survey *survey = data;

    survey->ids = grow(survey->ids, survey->count, sizeof(*survey->ids));
    survey->ids[survey->count++] = process->mounts;
    return 0;
}

static void survey_sort(struct survey *survey)
{
    size_t count = survey->count;

    if (count > 0)
        qsort(survey->ids, count, sizeof(*survey->ids), compare_inodes);
    survey->count = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || survey->ids[i] != survey->ids[i - 1])
            survey->ids[survey->count++] = survey->ids[i];
}

/* Gives the number of those in use. */
static size_t mark_views(const struct survey *survey)
{
    struct live_view *view;
    size_t count = 0;

    LIST_FOREACH (view, &survey->views->views, link) {
        view->in_use = survey->count > 0 && bsearch(&view->id, survey->ids, survey->count,
                                                    sizeof(*survey->ids), compare_inodes);
        count += view->in_use;
    }
    return count;
}

static int adopt_view(const struct census_process *process, void *views)
{
    struct live_view *view = view_table_find(views, process->mounts);

    if (!view && (view = view_table_adopt(views, process->mounts, process->thread)))
        view->in_use = true;
    return 0;
}

/* A connection counts too, since its first process may be yet to come. */
static int take_survey(struct broker *broker, struct survey *survey)
{
    const struct connection *connection;
    int result = census_take(broker->sandbox->base, CENSUS_NO_FOLDERS, survey_add, survey);

    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->view)
            survey_add(&(struct census_process){.mounts = connection->view}, survey);
    survey_sort(survey);
    if (result == 0 && survey->views && mark_views(survey) < survey->count)
        result = census_take(broker->sandbox->base, 0, adopt_view, survey->views);
    return result;
}

static void complain(struct broker *broker, char **error)
{
    char **last = &broker->sandbox->last_complaint;

    if (*error && (!*last || !streq(*last, *error))) {
        broker_log(broker, "%s", *error);
        free(*last);
        *last = take_ptr(error);
    }
    free(take_ptr(error));
}

static bool is_at_rest(const struct broker *broker)
{
    return broker_now(broker) >= broker->sandbox->busy_at + REST_AFTER;
}

bool sandbox_is_old_view(const struct sandbox *sandbox, ino_t view)
{
    WIRE_EACH (id, &sandbox->old_views, FIELD_VIEW)
        if (strtoull(id, NULL, 10) == view)
            return true;
    return false;
}

/* Without a planner the rules stop holding, so the commands end. */
static void ask_planner(struct broker *broker, const struct survey *survey)
{
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_RECONCILE);
    struct sandbox *sandbox = broker->sandbox;
    char *error = NULL;

    wire_add_bits(&job, FIELD_FLAGS, broker->designated ? 0 : RECONCILE_RELEASED);
    for (size_t i = 0; i < survey->count; i++)
        wire_add_bits(&job, FIELD_VIEW, survey->ids[i]);
    wire_clear(&sandbox->old_views);
    policy_plan(broker, &job, &sandbox->old_views, &error);
    sandbox->failures = broker->planner.pid > 0 ? 0 : sandbox->failures + 1;
    for (size_t i = 0; sandbox->failures >= FAILURES_MAX && i < survey->count; i++)
        sandbox_evict(broker, survey->ids[i], error, NULL);
    complain(broker, &error);
}

static void enforce_ceiling(struct broker *broker)
{
    struct view_table *views = broker->sandbox->views;
    char *unresolved = NULL;
    struct live_view *view;

    broker->policy.files.refresh(broker, NULL, &unresolved);
    LIST_FOREACH (view, &views->views, link) {
        char *error = NULL;
        bool failed = view->in_use && view->version == broker->policy.files.version &&
                      (view_table_enforce(views, view, &error) < 0 || unresolved);

        view->failures = failed ? view->failures + 1 : 0;
        if (view->failures >= FAILURES_MAX)
            sandbox_evict(broker, view->id, error ? error : unresolved, NULL);
        complain(broker, &error);
    }
    complain(broker, &unresolved);
}

static void keep_up(struct broker *broker, const struct survey *survey)
{
    bool rest = survey->count == 0 && is_at_rest(broker);
    char *error = NULL;

    view_table_follow(survey->views, &error);
    complain(broker, &error);
    ask_planner(broker, survey);
    view_table_release(survey->views);
    if (survey->count > 0) {
        enforce_ceiling(broker);
        file_marks_follow(broker);
    }
    if (rest) {
        file_marks_rest(broker);
        view_table_rest(survey->views);
    }
}

static int on_tick(sd_event_source *source, uint64_t now, void *broker)
{
    sandbox_reconcile(broker);
    return 0;
}

void sandbox_reconcile(struct broker *broker)
{
    CLEANUP(survey_done) struct survey survey = {0};
    CLEANUP(freep) char *error = NULL, *fault = NULL;
    struct sandbox *sandbox = broker->sandbox;
    int result;

    if (!sandbox)
        return;
    identity_refresh(broker, &error);
    complain(broker, &error);
    if (broker->account) {
        if (policy_refresh(broker, &fault) == 0 && !account_is_frozen(broker->uid))
            limits_enforce(broker, NULL, &error);
        complain(broker, &error);
        limits_count_kills(broker);
        sandbox_open(broker, &error);
        complain(broker, &error);
    }
    survey.views = sandbox->views;
    result = take_survey(broker, &survey);
    if (result < 0 || survey.count > 0)
        sandbox->busy_at = broker_now(broker);
    /* New rules could end what an investigation needs. `paddock thaw` has them applied first. */
    if (result == 0 && survey.views && !account_is_frozen(broker->uid))
        keep_up(broker, &survey);
    if (!is_at_rest(broker)) {
        broker_set_timer(broker, &sandbox->tick, RECONCILE_INTERVAL, on_tick, broker);
        return;
    }
    sandbox->tick = sd_event_source_disable_unref(sandbox->tick);
    launch_dismiss(&broker->spare_monitor);
}

/* Without the timer, the rules would stop holding unseen. */
void sandbox_note_use(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox;

    sandbox->busy_at = broker_now(broker);
    if (!sandbox->tick &&
        broker_set_timer(broker, &sandbox->tick, RECONCILE_INTERVAL, on_tick, broker) < 0)
        abort();
}
