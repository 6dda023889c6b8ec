#include "agent/root/broker/upkeep.h"

#include "agent/root/broker/approvals.h"
#include "agent/root/broker/approvers.h"
#include "agent/root/broker/eviction.h"
#include "agent/root/broker/file_marks.h"
#include "agent/root/broker/identity.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/limits.h"
#include "agent/root/broker/mounts.h"
#include "agent/root/broker/news.h"
#include "agent/root/broker/owner.h"
#include "agent/root/broker/policy.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/broker/survey.h"
#include "agent/root/task/life.h"
#include "agent/root/task/store.h"
#include "agent/root/task/tasks.h"

#include <sys/param.h>

/* Commands come in bursts, and should not each have to make the reservations again. */
#define REST_AFTER (SECOND * 3 / 2)
#define FAILURES_MAX 3

static void complain(struct broker *broker, char **error)
{
    char **last = &broker->last_complaint;

    if (*error && (!*last || !streq(*last, *error))) {
        broker_log(broker, "%s", *error);
        free(*last);
        *last = take_ptr(error);
    }
    free(take_ptr(error));
}

/* Whether something has failed that may work later, of which no event would tell. */
static bool is_owed_a_retry(const struct sandbox *sandbox)
{
    const struct live_view *view;

    if (!sandbox->views || sandbox->failures > 0 || !egress_has_published(sandbox->egress))
        return true;
    LIST_FOREACH (view, &sandbox->views->views, link)
        if (view->in_use && view->lost.count > 0)
            return true;
    return false;
}

static void end_reconcile(struct broker *broker, bool has_failed)
{
    struct sandbox *sandbox = broker->sandbox;

    broker->reconciled_from = broker->reconciling_from;
    if (broker->task)
        task_look(broker, NULL);
    if (!sandbox)
        return;
    sandbox->is_awake = broker->reconciling_from < sandbox->busy_at + REST_AFTER;
    if (sandbox->is_awake) {
        if (has_failed || sandbox->n_present == 0 || is_owed_a_retry(sandbox) ||
            !survey_await_ends(broker))
            broker_want(broker, WANT_RECONCILE, SOON);
        return;
    }
    if (sandbox->views && !account_is_frozen(broker->uid)) {
        file_marks_rest(broker);
        view_table_rest(sandbox->views);
    }
    news_rest(broker);
    launch_dismiss(&broker->spare_monitor);
}

/* Gives -EINPROGRESS while the policy is read. */
static int follow_account(struct broker *broker)
{
    CLEANUP(freep) char *error = NULL, *fault = NULL;
    CLEANUP(list_clear) struct list tasks = {0};
    int result;

    if (identity_refresh(broker, &error) < 0 || owner_check(broker, &error) < 0)
        complain(broker, &error);
    if (!broker->task)
        task_list(broker, &tasks);
    if (!broker->account || (!broker->sandbox && !approvals_have_grants(broker) && !tasks.count))
        return 0;
    result = policy_require(broker, MIN(broker->wanted_at, broker->reconciling_from), &fault);
    if (result == -EINPROGRESS)
        return result;
    tasks_tend(broker, &tasks);
    if (approvals_have_grants(broker))
        approvers_listen(broker);
    if (!broker->sandbox)
        return 0;
    if (result == 0 && !account_is_frozen(broker->uid))
        limits_follow(broker);
    limits_count_kills(broker);
    sandbox_open(broker, &error);
    complain(broker, &error);
    return 0;
}

/* News that comes during the reading waits its turn, or a busy policy would starve the callers. */
static void start_reconcile(struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_RECONCILE);
    CLEANUP(freep) char *error = NULL;
    bool has_waited = broker->awaits_policy;
    struct sandbox *sandbox;
    int result;

    if (broker->sandbox && !news_follow(broker) && broker->sandbox->is_awake)
        broker_want(broker, WANT_RECONCILE, SOON);
    if (!has_waited)
        broker->reconciling_from = clock_now(CLOCK_MONOTONIC);
    if ((broker->awaits_policy = follow_account(broker) < 0))
        return;
    if (!has_waited || broker->wanted_at <= broker->reconciling_from)
        broker->wants &= ~WANT_RECONCILE;
    if (!(sandbox = broker->sandbox)) {
        end_reconcile(broker, false);
        return;
    }
    if (sandbox->n_present > 0)
        sandbox->busy_at = broker->reconciling_from;
    if ((result = survey_take(broker)) < 0 || sandbox->n_present > 0)
        sandbox->busy_at = broker->reconciling_from;
    /* New rules could end what an investigation needs. `paddock thaw` has them applied first. */
    if (result < 0 || !sandbox->views || account_is_frozen(broker->uid)) {
        end_reconcile(broker, result < 0);
        return;
    }
    sandbox_follow_mounts(broker, &error);
    complain(broker, &error);
    wire_add_bits(&job, FIELD_FLAGS, broker->designated ? 0 : RECONCILE_RELEASED);
    for (size_t i = 0; i < sandbox->n_present; i++)
        wire_add_bits(&job, FIELD_VIEW, sandbox->present[i].id);
    jobs_give(broker, &job, NULL);
}

/* Without a session process the rules stop holding, so the commands end. */
static void finish_reconcile(struct broker *broker, struct wire_message *answer, const char *error)
{
    struct sandbox *sandbox = broker->sandbox;

    wire_move(&sandbox->old_views, answer);
    sandbox->failures = broker->jobs.helper.pid > 0 ? 0 : sandbox->failures + 1;
    for (size_t i = 0; sandbox->failures >= FAILURES_MAX && i < sandbox->n_present; i++)
        sandbox_evict(broker, sandbox->present[i].id, error, NULL);
    view_table_release(sandbox->views);
    if (sandbox->n_present > 0)
        file_marks_follow(broker);
    end_reconcile(broker, error);
}

/* Letting go is no whole reconcile, whose look at the home directory would have it automounted. */
static void start_other(struct broker *broker, enum want want)
{
    CLEANUP(wire_clear)
    struct wire_message job = WIRE_MESSAGE(want == WANT_MEND ? JOB_MEND : JOB_LET_GO);
    CLEANUP(freep) char *error = NULL;

    broker->wants &= ~want;
    if (!broker->sandbox || !broker->sandbox->views ||
        (want == WANT_MEND && account_is_frozen(broker->uid)))
        return;
    if ((want == WANT_MEND || sandbox_follow_mounts(broker, &error) == 0) &&
        (want != WANT_AUTOMOUNT || sandbox_bring_automount(broker, &job)))
        jobs_give(broker, &job, NULL);
    else if (want == WANT_AUTOMOUNT)
        sandbox_answer_automount(broker, false);
    complain(broker, &error);
}

void upkeep_start(struct broker *broker)
{
    for (enum want want = WANT_RECONCILE; want <= WANT_LET_GO; want <<= 1) {
        if (broker->state < 0 || broker_is_occupied(broker) || !(broker->wants & want))
            continue;
        if (want == WANT_RECONCILE)
            start_reconcile(broker);
        else
            start_other(broker, want);
    }
}

bool upkeep_finish(struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    enum plan_type type = broker->jobs.type;
    CLEANUP(freep) char *error = NULL;
    int result = jobs_take(broker, NULL, &answer, &error);

    if (type < JOB_RECONCILE)
        return false;
    if (!broker->sandbox || !broker->sandbox->views ||
        (broker->jobs.helper.pid > 0 && broker->jobs.sandbox_known != broker->sandbox_version)) {
        broker_want(broker, WANT_RECONCILE, 0);
        return true;
    }
    if (type == JOB_RECONCILE)
        finish_reconcile(broker, &answer, error);
    else if (type == JOB_REPAIR)
        sandbox_answer_automount(broker, result == 0);
    else if (type == JOB_LET_GO)
        view_table_release(broker->sandbox->views);
    complain(broker, &error);
    return true;
}
