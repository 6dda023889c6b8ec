#include "agent/root/broker/mounts.h"

#include "agent/lib/text.h"
#include "agent/root/task/store.h"

#include <fcntl.h>
#include <sys/wait.h>

/* Mounts change in bursts, and on some hosts all day long. */
#define RELEASE_DELAY SECOND

bool sandbox_bring_automount(struct broker *broker, struct wire_message *job)
{
    struct sandbox *sandbox = broker->sandbox;

    if (*sandbox->automount.path && !sandbox->walker)
        view_table_bring_automount(sandbox->views, sandbox->automount.path, &sandbox->automounted);
    job->header.type = JOB_REPAIR;
    wire_append(job, &sandbox->automounted);
    return wire_get(job, FIELD_VIEW);
}

void sandbox_answer_automount(struct broker *broker, bool is_ruled)
{
    struct sandbox *sandbox = broker->sandbox;
    CLEANUP(freep) char *error = NULL;

    if (!*sandbox->automount.path || sandbox->walker)
        return;
    WIRE_EACH (id, &sandbox->automounted, FIELD_VIEW) {
        struct live_view *view = view_table_find(sandbox->views, strtoull(id, NULL, 10));

        is_ruled = is_ruled && (!view || view_table_enforce(sandbox->views, view, &error) == 0);
        if (view && !is_ruled)
            view_table_withdraw_automount(sandbox->views, view, sandbox->automount.path);
    }
    if (error)
        broker_log(broker, "%s", error);
    automount_answer(&sandbox->automount, is_ruled);
    *sandbox->automount.path = '\0';
    wire_clear(&sandbox->automounted);
    sd_event_source_set_enabled(sandbox->automounts, SD_EVENT_ON);
}

static int on_walked(sd_event_source *source, const siginfo_t *end, void *data)
{
    struct broker *broker = data;

    broker->sandbox->walker = sd_event_source_disable_unref(source);
    if (end->si_code == CLD_EXITED && end->si_status == 0)
        broker_want(broker, WANT_RECONCILE | WANT_AUTOMOUNT, 0);
    else
        sandbox_answer_automount(broker, false);
    return 0;
}

static int on_automount(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;
    struct sandbox *sandbox = broker->sandbox;
    const struct account *account = broker->account;
    const struct spawn_user user = {broker->uid, account->entry.pw_gid, account->gids,
                                    account->n_gids};
    pid_t walker;

    if (!automount_next_request(&sandbox->views->follower.automounts, &sandbox->automount))
        return 0;
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    walker = automount_on_host(&sandbox->automount, &user);
    if (walker < 0 ||
        sd_event_add_child(broker->event, &sandbox->walker, walker, WEXITED, on_walked, broker) < 0)
        sandbox_answer_automount(broker, false);
    else
        sd_event_source_set_child_process_own(sandbox->walker, true);
    return 0;
}

static int on_host_mounts(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    if (broker->sandbox->is_awake)
        broker_want(broker, WANT_RECONCILE, SOON);
    else
        broker_want(broker, WANT_LET_GO, RELEASE_DELAY);
    return 0;
}

int sandbox_follow_mounts(struct broker *broker, char **error)
{
    sd_event_source_set_enabled(broker->sandbox->host_mounts, SD_EVENT_ONESHOT);
    return view_table_follow(broker->sandbox->views, error);
}

static int watch_mounts(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox;
    int result = loop_watch(broker->event, &sandbox->host_mounts,
                            open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), EPOLLPRI,
                            on_host_mounts, broker);

    if (result < 0)
        return result;
    sd_event_source_set_enabled(sandbox->host_mounts, SD_EVENT_ONESHOT);
    return sd_event_add_io(broker->event, &sandbox->automounts,
                           sandbox->views->follower.automounts.requests[0], EPOLLIN, on_automount,
                           broker);
}

int sandbox_open_views(struct broker *broker, int state, char **error)
{
    int result = broker->task ? task_open_files(broker, error) : 0;
    struct view_table *views;

    if (result < 0) {
        close(state);
        return result;
    }
    views = broker->sandbox->views = allocate(1, sizeof(*views));
    *views = (struct view_table){{&broker->identity, broker->reserved},
                                 &broker->policy.files,
                                 state,
                                 broker->task ? broker->task->files : -1};
    broker->sandbox_version++;
    if ((result = view_table_open(views, broker->sandbox->base->mounts, error)) == 0 &&
        (result = watch_mounts(broker)) < 0)
        text_fail(error, result, "cannot watch the host's mounts: %m");
    if (result >= 0)
        return 0;
    sandbox_close_views(broker);
    return result;
}

/* Where the policy lets a command reach every socket, there is nothing for a map to close. */
int sandbox_map_views(struct broker *broker, char **error)
{
    CLEANUP(freep) char *groups = id_map_lines(&broker->groups);

    return view_table_map(broker->sandbox->views,
                          broker->policy.flags & CEILING_ALL_SOCKETS ? "" : groups, error);
}

void sandbox_close_views(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox;

    if (!sandbox || !sandbox->views)
        return;
    sandbox->automounts = sd_event_source_disable_unref(sandbox->automounts);
    sandbox->host_mounts = sd_event_source_disable_unref(sandbox->host_mounts);
    sandbox->walker = sd_event_source_disable_unref(sandbox->walker);
    *sandbox->automount.path = '\0';
    wire_clear(&sandbox->automounted);
    view_table_close(sandbox->views);
    free(take_ptr(&sandbox->views));
    broker->sandbox_version++;
}
