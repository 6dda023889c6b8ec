/* paddock-session: the table of its jobs. See planner.h. */
#include "agent/lib/join.h"
#include "agent/lib/module.h"
#include "agent/lib/rate.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/denials.h"
#include "agent/session/file_note.h"
#include "agent/session/files/below.h"
#include "agent/session/filter.h"
#include "agent/session/helper.h"
#include "agent/session/link.h"
#include "agent/session/planner.h"
#include "agent/session/reports.h"
#include "managed/file.h"

#include <err.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <sys/param.h>

#define LOOK_INTERVAL (SECOND * 2 / 5)

/* The network's rules are the account's: those of every project with a live process count. */
static int report(struct planner *planner, const struct wire_message *job,
                  struct wire_message *result, char **error)
{
    CLEANUP(freep) const char **question = wire_get_all(job, WIRE_ARGUMENT);
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *text = NULL;
    json_auto_t *made = NULL;
    int status =
        reports_settings(planner->cache, wire_get(job, WIRE_DIRECTORY), false, &settings, error);
    struct settings *list[PROJECTS_MAX + 2] = {settings};
    size_t count = 1;

    if (planner->sandbox && planner->sandbox->projects.count > 0)
        count += planner_list_settings(planner->sandbox, list + 1);
    if (status == 0 && job->header.type == JOB_WHY)
        status = reports_why(&planner->account, list, count, "/", question, &made, error);
    else if (status == 0)
        made = reports_show(&planner->account, settings);
    if (status == 0 && !(text = json_dumps(made, JSON_COMPACT)))
        return text_fail(error, -EINVAL, "cannot make the report");
    wire_add(result, WIRE_TEXT, text);
    return status;
}

static int note(struct planner *planner, const struct wire_message *job,
                struct wire_message *result, char **error)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *hosts = NULL, *files = NULL, *ignored = NULL;

    if (reports_settings(planner->cache, wire_get(job, WIRE_DIRECTORY), false, &settings,
                         &ignored) < 0)
        settings = settings_ref(planner->sandbox->boundary);
    if (!settings)
        return 0;
    hosts = denials_note(wire_get_bits(job, WIRE_NUMBER), settings, wire_get(job, WIRE_TEXT), true);
    files = file_note(planner, settings, job);
    wire_add(result, WIRE_TEXT, hosts);
    wire_add(result, WIRE_TEXT, files);
    return 0;
}

static int repair(struct planner *planner, const struct wire_message *job,
                  struct wire_message *result, char **error)
{
    int status = 0;

    WIRE_EACH (id, job, FIELD_VIEW)
        if (status == 0)
            status = views_reapply(planner->sandbox->views, strtoull(id, NULL, 10), error);
    return status;
}

static int mend(struct planner *planner, const struct wire_message *job,
                struct wire_message *result, char **error)
{
    views_mend(planner->sandbox->views);
    return 0;
}

static int let_go(struct planner *planner, const struct wire_message *job,
                  struct wire_message *result, char **error)
{
    views_let_go(planner->sandbox->views);
    return 0;
}

static const struct {
    enum plan_type type;
    bool needs_sandbox;
    planner_job_fn *run;
} jobs[] = {
    {JOB_START, false, planner_start},
    {JOB_SHOW, false, report},
    {JOB_WHY, false, report},
    {JOB_NOTE, true, note},
    {JOB_RECONCILE, true, planner_reconcile},
    {JOB_REPAIR, true, repair},
    {JOB_MEND, true, mend},
    {JOB_LET_GO, true, let_go},
};

static int take_up_task(struct planner *planner, char **error)
{
    static const char name[] = "the task's --settings";
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(freep) char *text = NULL;
    int result = link_ask(&WIRE_MESSAGE(ASK_TASK), &answer, error);

    if (result == 0 && answer.n_fds > 1 &&
        (result = file_read(answer.fds[1], name, &text, error)) >= 0)
        result = settings_cache_set_flag_text(planner->cache, name, text);
    if (result >= 0)
        below_start(take_fd(&answer.fds[0]));
    return result;
}

static int run(void *data, struct wire_message *job, struct wire_message *result, char **error)
{
    const char *rules = wire_get(job, FIELD_RULES), *fault = wire_get(job, FIELD_FAULT);
    struct planner *planner = data;

    if (rules || fault)
        settings_cache_set_policy(planner->cache, policy_import(rules, fault));
    /* It must not go on without, and root starts another for the next job. */
    if (getenv(TASK_VARIABLE) && !below_is_task() && take_up_task(planner, error) < 0)
        errx(EXIT_FAILURE, "cannot read the task's settings");
    planner_follow_sandbox(planner, job);
    for (size_t i = 0; i < COUNT(jobs); i++)
        if (jobs[i].type == job->header.type && (planner->sandbox || !jobs[i].needs_sandbox))
            return jobs[i].run(planner, job, result, error);
    return -EOPNOTSUPP;
}

/*
 * Returns once there is a job to read, or one has been asked for. A file that a rule covers is seen
 * to at once, and the rest at a look. That follows a job or an event, unless events cannot tell.
 */
static void between_jobs(void *data)
{
    struct planner *planner = data;
    struct pollfd job = {HELPER_CHANNEL_FD, POLLIN};

    while (planner->sandbox &&
           (planner->sandbox->n_live > 0 || planner->sandbox->projects.count > 0)) {
        uint64_t deadline = clock_now(CLOCK_MONOTONIC) + LOOK_INTERVAL;
        bool is_disturbed = views_await_change(planner->sandbox->views, job.fd, deadline);
        uint64_t now = clock_now(CLOCK_MONOTONIC), due;

        if (!is_disturbed &&
            poll(&job, 1, now < deadline ? (int)((deadline - now) / 1000) : 0) != 0)
            return;
        due = is_disturbed ? 0 : planner_find_due(planner);
        if (due <= (now = clock_now(CLOCK_MONOTONIC))) {
            wire_send_number(job.fd, WIRE_NOTICE, is_disturbed ? JOB_MEND : JOB_RECONCILE);
            return;
        }
        if (views_are_heard(planner->sandbox->views))
            watch_await_any(job.fd, due == UINT64_MAX ? -1 : (int)MIN((due - now) / 1000, INT_MAX));
    }
}

int module_main(int argc, char **argv)
{
    struct planner planner = {helper_account(argc, argv), .has_landlock = join_has_landlock(true),
                              .can_forbid_new_files = join_has_landlock(false)};

    /* Its configuration may load a provider, which the filter would not let it do. */
    if (!OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL))
        errx(EXIT_FAILURE, "cannot start OpenSSL");
    watch_start(HELPER_EXTRA_FD);
    helper_confine(filter_install);
    planner.cache = settings_cache_new(
        &(struct settings_cache_options){NULL, planner.account, .open_file = link_open_file});
    settings_cache_set_policy(planner.cache, policy_import(NULL, NULL));
    helper_loop(run, between_jobs, &planner);
}
