/* A sandbox's views, and the things about mounts that cannot wait for the next reconcile. */
#include "agent/lib/text.h"
#include "agent/root/broker/sandbox.h"

#include <fcntl.h>
#include <sys/eventfd.h>

/* Mounts change in bursts, and on some hosts all day long. */
#define RELEASE_DELAY SECOND

/* Nobody gets past the point before the answer, so the rules are in place by then. */
static bool bring_automount(struct broker *broker, const char *point, char **error)
{
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_REPAIR), answer = {0};
    struct view_table *views = broker->sandbox->views;
    bool ruled;

    if (view_table_follow(views, error) < 0)
        return false;
    view_table_bring_automount(views, point, &job);
    if (!wire_get(&job, FIELD_VIEW))
        return false;
    ruled = policy_plan(broker, &job, &answer, error) == 0 &&
            broker->policy.files.refresh(broker, NULL, error) == 0;
    WIRE_EACH (id, &job, FIELD_VIEW) {
        struct live_view *view = view_table_find(views, strtoull(id, NULL, 10));

        ruled = ruled && view_table_enforce(views, view, error) == 0;
        if (!ruled)
            view_table_withdraw_automount(views, view, point);
    }
    return ruled;
}

static int on_automount(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(freep) char *error = NULL;
    struct automount_request request;
    struct broker *broker = data;

    sandbox_reconcile(broker);
    if (broker->sandbox->views &&
        automount_next_request(&broker->sandbox->views->follower.automounts, &request)) {
        const struct account *account = broker->account;
        const struct spawn_user user = {broker->uid, account->entry.pw_gid, account->gids,
                                        account->n_gids};

        automount_answer(&request, automount_on_host(&request, &user) &&
                                       bring_automount(broker, request.path, &error));
    }
    if (error)
        broker_log(broker, "%s", error);
    return 0;
}

/* Not the whole reconcile, whose look at the home directory would have it automounted again. */
static int on_release(sd_event_source *source, uint64_t now, void *data)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(freep) char *error = NULL;
    struct broker *broker = data;
    struct sandbox *sandbox = broker->sandbox;

    sd_event_source_set_enabled(sandbox->host_mounts, SD_EVENT_ONESHOT);
    if (sandbox->tick)
        return 0;
    if (view_table_follow(sandbox->views, &error) < 0 ||
        policy_plan(broker, &WIRE_MESSAGE(JOB_LET_GO), &answer, &error) < 0)
        broker_log(broker, "%s", error);
    view_table_release(sandbox->views);
    return 0;
}

static int on_host_mounts(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    return broker_set_timer(broker, &broker->sandbox->release, RELEASE_DELAY, on_release, broker);
}

/* The next reconcile sees to any failure. */
static int on_changes(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(freep) char *ignored = NULL;
    struct broker *broker = data;

    if (eventfd_read(fd, &(eventfd_t){0}) == 0 && !account_is_frozen(broker->uid))
        policy_plan(broker, &WIRE_MESSAGE(JOB_MEND), &answer, &ignored);
    return 0;
}

/* Takes the descriptor, which is -1 after a failure. */
static int watch(struct broker *broker, sd_event_source **source, int fd, uint32_t events,
                 sd_event_io_handler_t handler)
{
    int result =
        fd < 0 ? -errno : sd_event_add_io(broker->event, source, fd, events, handler, broker);

    if (result < 0)
        closep(&fd);
    return result < 0 ? result : sd_event_source_set_io_fd_own(*source, true);
}

static int watch_mounts(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox;
    int result = watch(broker, &sandbox->changes, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), EPOLLIN,
                       on_changes);

    if (result < 0 || (result = watch(broker, &sandbox->host_mounts,
                                      open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), EPOLLPRI,
                                      on_host_mounts)) < 0)
        return result;
    sd_event_source_set_enabled(sandbox->host_mounts, SD_EVENT_ONESHOT);
    return sd_event_add_io(broker->event, &sandbox->automounts,
                           sandbox->views->follower.automounts.requests[0], EPOLLIN, on_automount,
                           broker);
}

/* Takes the descriptor. */
int sandbox_open_views(struct broker *broker, int state, char **error)
{
    struct view_table *views = broker->sandbox->views = allocate(1, sizeof(*views));
    int result;

    *views = (struct view_table){{&broker->identity, -1}, &broker->policy.files, state};
    broker->sandbox_version++;
    if ((result = view_table_open(views, broker->sandbox->base->mounts, error)) == 0 &&
        (result = watch_mounts(broker)) < 0)
        text_fail(error, result, "cannot watch the host's mounts: %s", strerror(-result));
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
    sandbox->changes = sd_event_source_disable_unref(sandbox->changes);
    sandbox->host_mounts = sd_event_source_disable_unref(sandbox->host_mounts);
    sandbox->release = sd_event_source_disable_unref(sandbox->release);
    view_table_close(sandbox->views);
    free(take_ptr(&sandbox->views));
    broker->sandbox_version++;
}
