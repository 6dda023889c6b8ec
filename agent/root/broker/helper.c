#include "agent/root/broker/helper.h"

#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/admission.h"
#include "agent/root/broker/sandbox.h"

#include <poll.h>

/* The first look at a very large tree on a file server can take this long. */
#define JOB_PATIENCE (120 * SECOND)

static int add_place(const struct census_process *process, void *places)
{
    CLEANUP(freep) char *directory = admission_directory(process->thread);

    return list_take(places,
                     text_format("%ju %s", (uintmax_t)process->mounts, directory ? directory : ""));
}

static void add_news(struct broker *broker, struct helper *helper, struct wire_message *job)
{
    const struct view_table *views = broker->sandbox ? broker->sandbox->views : NULL;
    bool is_planner = helper == &broker->planner;

    if (helper->policy_known != broker->policy.version) {
        helper->policy_known = broker->policy.version;
        if (is_planner && broker->policy.fault)
            wire_add(job, FIELD_FAULT, broker->policy.fault);
        else
            wire_copy(job, &broker->policy.lists, is_planner ? FIELD_RULES : FIELD_LINE);
        wire_add_bits(job, FIELD_VERSION, broker->policy.files.version);
    }
    if (helper->sandbox_known != broker->sandbox_version) {
        CLEANUP(list_clear) struct list places = {0};

        helper->sandbox_known = broker->sandbox_version;
        helper->host_known = 0;
        wire_add(job, FIELD_SANDBOX, "");
        if (views) {
            wire_add_fd(job, views->stage.base_root);
            wire_add_fd(job, sd_event_source_get_io_fd(broker->sandbox->changes));
        }
        if (views && is_planner)
            census_take(broker->sandbox->base, 0, add_place, &places);
        list_sort(&places);
        wire_add_all(job, FIELD_PLACE, (const char *const *)places.items);
    }
    if (views)
        follow_add_news(&views->follower, &helper->host_known, job);
}

static int converse(struct broker *broker, struct helper *helper, struct wire_message *job,
                    struct wire_message *result)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + JOB_PATIENCE;
    int status = helper_send(helper, job, deadline);

    while (status == 0 && (status = helper_receive(helper, result, deadline)) == 0 &&
           result->header.type != WIRE_DONE && result->header.type != WIRE_REFUSED) {
        CLEANUP(wire_clear) struct wire_message answer = {0};
        CLEANUP(freep) char *error = NULL;

        status = helper_serve(broker, helper, result, &answer, &error);
        wire_set_result(&answer, status, error);
        wire_clear(result);
        status = helper_send(helper, &answer, deadline);
    }
    return status;
}

int helper_run(struct broker *broker, struct helper *helper, const struct wire_message *job,
               struct wire_message *result, char **error)
{
    CLEANUP(wire_clear) struct wire_message whole = WIRE_MESSAGE(job->header.type);
    const char *name = helper == &broker->planner ? PLANNER_PROGRAM : RESOLVER_PROGRAM;
    int status;

    /* Between jobs a helper says nothing, unless it has ended. */
    if (helper->pid > 0 && poll(&(struct pollfd){helper->channel, POLLIN}, 1, 0) != 0)
        helper_stop(helper);
    if (helper->pid == 0 && helper == &broker->planner && broker->sandbox && broker->sandbox->views)
        view_table_disown(broker->sandbox->views);
    if (helper->pid == 0 && (status = helper_start(helper, name, &broker->identity, error)) < 0)
        return status;
    wire_append(&whole, job);
    add_news(broker, helper, &whole);
    if ((status = converse(broker, helper, &whole, result)) < 0) {
        helper_stop(helper);
        wire_clear(result);
        return text_fail(error, status, "no answer from %s: %s", name, strerror(-status));
    }
    return wire_get_result(result, error);
}
