#include "agent/root/broker/jobs.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/connection.h"
#include "agent/root/broker/news.h"
#include "agent/root/broker/verbs.h"
#include "agent/root/mounts/layer.h"

/* The first look at a very large tree on a file server can take this long. */
#define JOB_PATIENCE (120 * SECOND)

static int add_place(const struct census_process *process, void *places)
{
    CLEANUP(freep) char *directory = connection_directory_of(process->thread);

    return list_take(places,
                     text_format("%ju %s", (uintmax_t)process->mounts, directory ? directory : ""));
}

static void add_news(struct broker *broker, struct wire_message *job)
{
    const struct view_table *views = broker->sandbox ? broker->sandbox->views : NULL;
    struct jobs *jobs = &broker->jobs;

    if (jobs->policy_known != broker->policy.version) {
        jobs->policy_known = broker->policy.version;
        if (broker->policy.fault)
            wire_add(job, FIELD_FAULT, broker->policy.fault);
        else
            wire_copy(job, &broker->policy.lists, FIELD_RULES);
        wire_add_bits(job, FIELD_VERSION, broker->policy.files.version);
    }
    if (jobs->sandbox_known != broker->sandbox_version) {
        CLEANUP(list_clear) struct list places = {0};

        jobs->sandbox_known = broker->sandbox_version;
        jobs->host_known = 0;
        wire_add(job, FIELD_SANDBOX, "");
        if (views) {
            wire_add_fd(job, views->stage.base_root);
            census_take(broker->sandbox->base, 0, add_place, &places);
        }
        list_sort(&places);
        wire_add_all(job, FIELD_PLACE, (const char *const *)places.items);
    }
    if (views)
        follow_add_news(&views->follower, &jobs->host_known, job);
}

static void finish(void *data, struct wire_message *answer)
{
    struct broker *broker = data;
    CLEANUP(freep) char *ignored = NULL;

    if (broker->sandbox && broker->sandbox->egress)
        egress_reopen(broker->sandbox->egress, &ignored);
    /* Nothing follows the running commands' files any longer. */
    if (broker->jobs.helper.pid == 0 && broker->sandbox && broker->sandbox->is_awake)
        broker_want(broker, WANT_RECONCILE, SOON);
    if (broker->jobs.type != 0)
        wire_move(&broker->jobs.answer, answer);
    broker_wake(broker);
}

static int start(struct broker *broker, char **error)
{
    static const struct helper_kind kind = {PADDOCK_SESSION_USER, JOB_PATIENCE, verbs_serve,
                                            finish};
    struct jobs *jobs = &broker->jobs;
    CLEANUP(closep) int inotify = jobs->helper.pid > 0 ? -1 : news_open_for(broker->uid);

    if (jobs->helper.pid > 0)
        return 0;
    if (broker->sandbox && broker->sandbox->views)
        view_table_disown(broker->sandbox->views);
    jobs->policy_known = jobs->sandbox_known = jobs->host_known = 0;
    jobs->has_marks = false;
    return helper_start(&jobs->helper, broker->event, &kind, broker,
                        (struct helper_start){&broker->identity, true, inotify}, error);
}

void jobs_prepare(struct broker *broker)
{
    CLEANUP(freep) char *ignored = NULL;

    start(broker, &ignored);
}

void jobs_prepare_command(void *broker)
{
    jobs_prepare(broker);
    launch_prepare(&((struct broker *)broker)->spare_monitor);
}

/* A new ceiling goes out with the session's new rules, or it would close what both still allow. */
void jobs_give(struct broker *broker, struct wire_message *job, struct connection *asker)
{
    const char *ceiling = wire_get(&broker->policy.lists, POLICY_NETWORK);
    CLEANUP(wire_clear) struct wire_message failure = {0};
    CLEANUP(freep) char *error = NULL;
    int result = start(broker, &error);

    broker->jobs.type = job->header.type;
    broker->jobs.asker = asker;
    if (broker->sandbox && broker->sandbox->egress)
        egress_set_ceiling(broker->sandbox->egress,
                           ceiling && !identity_is_cut_off(broker) ? ceiling : "{}");
    if (result < 0) {
        wire_set_result(&failure, result, error);
        finish(broker, &failure);
        return;
    }
    if (broker->task && sandbox_is_ready(broker))
        layer_refresh(&broker->sandbox->views->follower.host);
    add_news(broker, job);
    helper_give(&broker->jobs.helper, job);
}

int jobs_take(struct broker *broker, const struct connection *asker, struct wire_message *answer,
              char **error)
{
    if (broker->jobs.asker != asker || broker->jobs.answer.header.type == 0)
        return -EINPROGRESS;
    wire_move(answer, &broker->jobs.answer);
    broker->jobs.type = 0;
    broker->jobs.asker = NULL;
    return wire_get_result(answer, error);
}

void jobs_stop(struct broker *broker)
{
    helper_stop(&broker->jobs.helper);
    wire_clear(&broker->jobs.answer);
    broker->jobs = (struct jobs){0};
    broker_want(broker, WANT_RECONCILE | WANT_AUTOMOUNT, 0);
}
