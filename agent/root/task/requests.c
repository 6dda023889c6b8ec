#include "agent/root/task/requests.h"

#include "agent/lib/replace.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/policy.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/mounts/mount.h"
#include "agent/root/task/life.h"
#include "agent/root/task/store.h"

#include <sys/param.h>

#define TIMED_OUT "the task's --timeout has run out; its work is kept"

static int on_deadline(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;
    struct connection *connection;

    /* An investigation needs them as they are. */
    if (account_is_frozen(broker->uid))
        return loop_set_timer(broker->event, &broker->task->deadline, 10 * SECOND, on_deadline,
                              broker);
    if (!task_look(broker, NULL) || unlinkat(broker->state, TASK_DEADLINE, 0) < 0)
        return 0;
    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->command && connection->origin)
            connection_notice(connection, TIMED_OUT, 0);
    base_end_gently(broker->sandbox->base, TIMED_OUT);
    sandbox_stop(broker);
    return 0;
}

/* The file's time is by the monotonic clock. */
static int await_deadline(struct broker *broker)
{
    struct stat file;

    if (fstatat(broker->state, TASK_DEADLINE, &file, 0) < 0)
        return 0;
    return loop_set_timer(
        broker->event, &broker->task->deadline,
        MAX((int64_t)(file.st_mtime * SECOND + file.st_mtim.tv_nsec / 1000 - broker_now(broker)),
            0),
        on_deadline, broker);
}

static int set_deadline(struct broker *broker, int seconds)
{
    struct timespec times[2] = {0};

    clock_gettime(CLOCK_MONOTONIC, &times[1]);
    times[1].tv_sec += seconds;
    mknodat(broker->state, TASK_DEADLINE, S_IFREG, 0);
    return utimensat(broker->state, TASK_DEADLINE, times, 0) < 0 ? -errno : await_deadline(broker);
}

/* The namespace has the layer's mounts, and the helpers live in it. `entry` may be NULL. */
static int drop(struct broker *broker, const char *entry)
{
    int result = sandbox_stop(broker);

    jobs_stop(broker);
    launch_dismiss(&broker->spare_monitor);
    return result < 0 || (result = task_enter(broker)) < 0 || !entry
               ? result
               : task_drop(broker, broker->task->name, entry);
}

void task_prepare(struct connection *connection)
{
    struct broker *broker = connection->broker;
    const char *settings = wire_get(&connection->input, WIRE_TEXT);
    int seconds = wire_number(wire_get(&connection->input, WIRE_NUMBER));
    CLEANUP(freep) char *error = NULL, *path = task_path(broker, broker->task->name, TASK_SETTINGS);
    int result = policy_require(broker, connection->asked_at, &error);

    if (result == -EINPROGRESS) {
        connection_park(connection, task_prepare);
        return;
    }
    if (!task_look(broker, NULL))
        unlinkat(broker->state, TASK_DEADLINE, 0);
    /* The overlays of a sandbox that has ended may remember files that are gone. */
    if (result == 0 && !broker->sandbox && broker->sandbox_version > 0)
        result = drop(broker, NULL);
    if (result == 0 && (result = task_make(broker, &error)) < 0 && task_enter(broker) == 0)
        task_drop(broker, broker->task->name, "");
    /* The session process reads the settings when it starts again, in a later turn. */
    if (settings)
        jobs_stop(broker);
    if (result < 0 || (result = task_admit(broker, &error)) < 0 ||
        (settings && (result = replace_file(AT_FDCWD, path, 0600, settings)) < 0) ||
        (seconds > 0 && (result = set_deadline(broker, seconds)) < 0))
        connection_decline(connection, error ? error : strerror(-result));
    else
        connection_report(connection, json_object());
    /* While the caller starts its shell. A failure shows again at the command. */
    if (result >= 0 && !broker->sandbox && (broker->policy.flags & CEILING_ENABLED) &&
        sandbox_require(broker, false, jobs_prepare_command, &error) == 0)
        sandbox_open(broker, &error);
}

/* Only the account may finish it, in its own sandbox. */
static void finish_apply(struct broker *broker)
{
    const struct account *account = broker->account;

    if (account && broker->task->may_finish &&
        task_has(broker, broker->task->name, TASK_CUT_OFF, NULL))
        spawn(
            &(struct spawn){SPAWN_ARGV(PADDOCK_SHELL, WIRE_EXEC_OPTION, PADDOCK_BIN_DIR "/paddock",
                                       "task", "finish", broker->task->name),
                            SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL),
                            .user = &(struct spawn_user){broker->uid, account->entry.pw_gid,
                                                         account->gids, account->n_gids},
                            .orphan = true});
    broker->task->may_finish = false;
}

void task_resume(struct broker *broker)
{
    broker->task->may_finish = true;
    finish_apply(broker);
    await_deadline(broker);
}

static void on_apply_end(struct connection *connection)
{
    connection->broker->task->applier = NULL;
    finish_apply(connection->broker);
}

static void on_applied(struct connection *connection)
{
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *mark = task_path(broker, broker->task->name, TASK_APPLIED);
    int number = wire_number(wire_get(&connection->input, WIRE_NUMBER)), result = 0;

    task_record(broker, connection, "apply", TEXT_OF(MAX(number, 0)));
    if (!wire_get(&connection->input, WIRE_TEXT) && (result = drop(broker, TASK_WORK)) == 0)
        mknod(mark, S_IFREG, 0);
    connection->on_close = NULL;
    broker->task->applier = NULL;
    if (result < 0)
        connection_decline(connection, strerror(-result));
    else
        connection_report(connection, json_object());
}

static const char *find_state(struct broker *broker)
{
    const char *name = broker->task->name;

    if (task_look(broker, NULL))
        return "running";
    if (broker->task->applier || task_has(broker, name, TASK_CUT_OFF, NULL))
        return "applying";
    return task_has(broker, name, TASK_BEGAN, NULL) ? "ended" : "applied";
}

static void add_entry(const struct broker *broker, const char *entry, struct wire_message *answer)
{
    CLEANUP(freep) char *path = task_path(broker, broker->task->name, entry);
    CLEANUP(closep) int fd = open(path, O_PATH | O_CLOEXEC);

    wire_add_fd(answer, fd);
}

void task_open(struct connection *connection)
{
    CLEANUP(wire_clear) struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    bool applies = connection->input.header.type == WIRE_TASK_APPLY;
    struct broker *broker = connection->broker;
    const char *state = find_state(broker);
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int layer = -1;

    wire_add(&answer, WIRE_TEXT, state);
    if (applies && (broker->task->applier || streq(state, "running"))) {
        connection_decline(connection, broker->task->applier
                                           ? "the task is being applied already"
                                           : "the task still has processes; wait for them, or end "
                                             "them with \"paddock task stop\"");
        return;
    }
    if (!streq(state, "applied")) {
        if (task_open_files(broker, &error) < 0) {
            connection_decline(connection, error);
            return;
        }
        wire_add_fd(&answer, layer = mount_copy_alone(broker->task->files, MOUNT_READ_ONLY));
        add_entry(broker, TASK_BEGAN, &answer);
        add_entry(broker, TASK_NOTES, &answer);
    }
    if (applies && layer >= 0) {
        broker->task->applier = connection;
        broker->task->may_finish = !wire_get(&connection->input, WIRE_TEXT);
        connection->on_message = on_applied;
        connection->on_close = on_apply_end;
    }
    connection_answer(connection, &answer);
}

void task_end(struct connection *connection)
{
    bool discards = connection->input.header.type == WIRE_TASK_DISCARD;
    struct broker *broker = connection->broker;
    const char *state = find_state(broker);
    int result;

    if (broker->task->applier || (streq(state, "applying") && connection->peer.uid != 0)) {
        connection_decline(connection,
                           "the task is being applied; \"paddock task apply\" finishes that");
        return;
    }
    result = drop(broker, discards ? "" : NULL);
    task_look(broker, connection);
    if (result == 0 && discards)
        task_record(broker, connection, "discard", NULL);
    if (result < 0)
        connection_decline(connection, strerror(-result));
    else
        connection_report(connection, json_pack("{ss ss ss}", "account", identity_name(broker),
                                                "name", broker->task->name, "was", state));
}
