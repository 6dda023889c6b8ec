#include "agent/root/task/tasks.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/broker/policy.h"
#include "agent/root/link/brokers.h"
#include "agent/root/task/store.h"

#include <sys/param.h>

void tasks_list(struct connection *connection)
{
    CLEANUP(list_clear) struct list names = {0};
    json_t *report = json_array();

    task_list(connection->broker, &names);
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(report, json_string(names.items[i]));
    connection_report(connection, report);
}

/* One that has been applied holds no work, and makes room for another. */
static int make_room(const struct broker *broker, const char *name, char **error)
{
    size_t most = wire_get_bits(&broker->policy.terms, POLICY_TASKS_MAX), count;
    CLEANUP(freep) char *all = task_path(broker, "", ""), *own = task_path(broker, name, "");
    CLEANUP(list_clear) struct list names = {0};

    if (account_is_frozen(broker->uid))
        return text_fail(error, -EPERM, "the account is frozen");
    task_list(broker, &names);
    count = names.count;
    for (size_t i = 0; count >= most && i < names.count; i++) {
        CLEANUP(freep) char *mark = task_path(broker, names.items[i], TASK_APPLIED);

        count -= unlink(mark) == 0 && task_drop(broker, names.items[i], "") == 0;
    }
    if (count >= most)
        return text_fail(error, -EDQUOT,
                         "tasks.max lets the account have %zu tasks; apply or discard one", most);
    closep(&(int){reserve_open_data(basename(PADDOCK_TASKS_DIR))});
    mkdir(all, 0700);
    return mkdir(own, 0700) < 0 ? text_fail(error, -errno, "cannot make %s: %m", own) : 0;
}

/* Who has started the command that asks. Root's `paddock` becomes the account before it does. */
static pid_t find_origin(const struct connection *connection)
{
    const struct connection *above =
        connection_above(connection->broker, connection->peer.pid, false);

    return MAX(process_parent((above ? above : connection)->peer.pid), 1);
}

void tasks_pass(struct connection *connection)
{
    const char *name = wire_get(&connection->input, WIRE_TASK_NAME);
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int loan = -1;
    int result = task_is_name(name) ? 0 : -EINVAL;

    if (result == 0 && !task_has(broker, name, "", NULL)) {
        if (!wire_get(&connection->input, WIRE_NUMBER) || !broker->designated)
            result = text_fail(&error, -ENOENT, "%s has no task %s; see \"paddock task list\"",
                               identity_name(broker), name);
        else if ((result = policy_require(broker, connection->asked_at, &error)) == 0)
            result = make_room(broker, name, &error);
        loan = result == 0 && brokers_start(broker->uid, name) == 0 ? policy_lend(broker) : -1;
    }
    if (result == -EINPROGRESS)
        connection_park(connection, tasks_pass);
    else if (result < 0 || (result = brokers_pass(broker->uid, name, connection->fd,
                                                  find_origin(connection), loan)) < 0)
        connection_decline(connection, error ? error : strerror(-result));
    else
        connection_close(connection);
}

static int open_state(const struct broker *broker, const char *name)
{
    CLEANUP(freep) char *path = text_format(TASK_STATE_FORMAT, broker->uid, name);

    return open(path, O_PATH | O_CLOEXEC);
}

static bool stop(const struct broker *broker, const char *name)
{
    CLEANUP(closep) int state = open_state(broker, name);
    CLEANUP(base_freep) struct base *base = NULL;

    return base_adopt(state, broker->uid, &base) == 0 && base_kill(base) == 0;
}

bool tasks_stop(const struct broker *broker)
{
    CLEANUP(list_clear) struct list names = {0};
    bool any = false;

    task_list(broker, &names);
    for (size_t i = 0; i < names.count; i++)
        any |= stop(broker, names.items[i]);
    return any;
}

static int on_due(sd_event_source *source, uint64_t now, void *broker)
{
    broker_want(broker, WANT_RECONCILE, 0);
    return 0;
}

void tasks_tend(struct broker *broker, const struct list *names)
{
    int keep = wire_number(wire_get(&broker->policy.terms, POLICY_TASKS_KEEP));
    const char *account = identity_name(broker);
    time_t soonest = INT32_MAX;

    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        CLEANUP(closep) int state = open_state(broker, name);
        bool is_cut_off = task_has(broker, name, TASK_CUT_OFF, NULL);
        struct stat folder;

        if (faccessat(state, TASK_RUNNING, F_OK, 0) == 0 || (is_cut_off && !broker->has_tended))
            brokers_start(broker->uid, name);
        if (keep < 0 || is_cut_off || brokers_have(name) || broker->policy.fault ||
            account_is_frozen(broker->uid) || !task_has(broker, name, "", &folder))
            continue;
        if (folder.st_mtime + keep >= time(NULL)) {
            soonest = MIN(soonest, folder.st_mtime + keep + 1 - time(NULL));
            continue;
        }
        stop(broker, name);
        if (task_drop(broker, name, "") == 0)
            audit_record(AUDIT_TASK,
                         AUDIT_FIELDS({"ACCOUNT", account}, {"TASK", name}, {"ACTION", "discard"},
                                      {"REASON", "tasks.keep"}),
                         "%s: task %s: discard, by tasks.keep", account, name);
    }
    broker->has_tended = true;
    broker->tasks_due = sd_event_source_disable_unref(broker->tasks_due);
    if (soonest < INT32_MAX)
        loop_set_timer(broker->event, &broker->tasks_due, soonest * SECOND, on_due, broker);
}
