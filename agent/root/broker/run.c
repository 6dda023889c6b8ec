
#include "agent/root/broker/run.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/connection.h"
#include "agent/root/broker/flood.h"
#include "agent/root/broker/identity.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/policy.h"
#include "agent/root/broker/requests.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/broker/upkeep.h"
#include "agent/root/link/brokers.h"
#include "agent/root/link/listener.h"
#include "agent/root/task/requests.h"
#include "agent/root/task/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>

#define IDLE_AFTER (5 * SECOND)

/* A task that rests needs no broker. Its base keeps its /tmp and its mounts. */
static bool is_idle(const struct broker *broker)
{
    if (broker->n_connections > 0 || broker->wants || broker_is_occupied(broker))
        return false;
    if (broker->task)
        return !broker->sandbox || !broker->sandbox->is_awake;
    return !broker->sandbox && !approvals_have_grants(broker) && !brokers_have(NULL) &&
           (!broker->tasks_due || sd_event_source_get_enabled(broker->tasks_due, NULL) <= 0);
}

static int on_idle(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;

    if (is_idle(broker))
        send(BROKER_CONTROL_FD, &broker->n_received, sizeof(broker->n_received), MSG_NOSIGNAL);
    return 0;
}

/* From here on a successor may take the sandbox, so nothing new may start. */
static void step_down(struct broker *broker)
{
    approvals_withdraw_all(broker, true);
    brokers_release();
    listener_close();
    launch_dismiss(&broker->spare_monitor);
    sandbox_hand_over(broker);
    jobs_stop(broker);
    policy_forget(broker);
    broker->news = sd_event_source_disable_unref(broker->news);
    flock(broker->state, LOCK_UN);
    closep(&broker->state);
}

/* A verdict is acted on before anything can change. The upkeep and the callers then take turns. */
static int on_turn(sd_event_source *source, void *data)
{
    struct broker *broker = data;
    bool was_upkeep = false;

    if (broker->jobs.asker && broker->jobs.answer.header.type != 0)
        connection_resume(broker->jobs.asker);
    else if (broker->jobs.answer.header.type != 0)
        was_upkeep = upkeep_finish(broker);
    if (!was_upkeep)
        upkeep_start(broker);
    connection_resume_parked(broker);
    upkeep_start(broker);
    if (broker->control && is_idle(broker))
        loop_set_timer(broker->event, &broker->idle, IDLE_AFTER, on_idle, broker);
    if (!broker->control && broker->state >= 0 && !connection_any_unanswered(broker) &&
        !(broker->task && broker->task->applier))
        step_down(broker);
    if (broker->state < 0 && broker->n_connections == 0 && !broker->retired_egress)
        return sd_event_exit(broker->event, 0);
    return 0;
}

static int on_control(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    struct broker *broker = data;
    int result = wire_receive(fd, &message, 0);

    if (result == -EAGAIN)
        return 0;
    if (result < 0 && result != -EMFILE) {
        broker->control = sd_event_source_disable_unref(broker->control);
    } else if (result == 0 && message.n_fds == 0) {
        brokers_tell_of_news();
        if (broker->task && broker->state >= 0)
            approvals_reload(broker);
        broker_want(broker, WANT_RECONCILE, 0);
    } else {
        broker->n_received++;
        if (result == 0 && message.n_fds > 1)
            policy_borrow(broker, message.fds[1]);
        if (result == 0)
            connection_accept(broker, take_fd(&message.fds[0]), (pid_t)message.header.account,
                              NULL);
        else
            flood_record_refusal(broker, "the account's broker is out of file descriptors");
    }
    broker_wake(broker);
    return 0;
}

/* Waits for a predecessor to step down. */
static int lock_state(struct broker *broker)
{
    char path[128];

    snprintf(path, sizeof(path), broker->task ? TASK_STATE_FORMAT : PADDOCK_STATE_DIR "/%u%s",
             broker->uid, broker->task ? broker->task->name : "");
    mkdir(path, 0700);
    broker->state = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return broker->state < 0 || flock(broker->state, LOCK_EX) < 0 ? -errno : 0;
}

static void on_task_end(void *broker, bool has_failed)
{
    ((struct broker *)broker)->has_tended &= !has_failed;
    broker_want(broker, WANT_RECONCILE, SOON);
}

static void take_from_inside(void *broker, uid_t uid, int connection)
{
    connection_accept(broker, fcntl(connection, F_DUPFD_CLOEXEC, 0), 0, NULL);
}

/* All that is inside reaches only this broker, since its base has no other socket. */
static int start_task(struct broker *broker, char **error)
{
    struct task *task = broker->task;
    int result;

    task->run_folder = text_format(TASK_STATE_FORMAT TASK_RUN_FOLDER, broker->uid, task->name);
    mkdir(task->run_folder, 0755);
    /* Reservations stay in the layer. Removing one would hide a real file of that name. */
    if ((broker->reserved = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0 ||
        setenv(TASK_VARIABLE, task->name, true) < 0 ||
        (task->host = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        (task->real_root = open("/", O_PATH | O_CLOEXEC)) < 0)
        return -errno;
    result = task_enter(broker);
    return result < 0
               ? result
               : listener_open(broker->event, task->run_folder, take_from_inside, broker, error);
}

static int start(struct broker *broker)
{
    CLEANUP(freep) char *error = NULL;
    sigset_t blocked;
    int result;

    prctl(PR_SET_NAME, "paddock-broker");
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    if (sigprocmask(SIG_SETMASK, &blocked, NULL) < 0 ||
        fcntl(BROKER_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return -errno;
    if ((result = lock_state(broker)) < 0 || (result = sd_event_new(&broker->event)) < 0 ||
        (result = sd_event_add_defer(broker->event, &broker->turn, on_turn, broker)) < 0 ||
        (result = sd_event_source_set_priority(broker->turn, SD_EVENT_PRIORITY_IMPORTANT)) < 0 ||
        (result = sd_event_add_io(broker->event, &broker->control, BROKER_CONTROL_FD, EPOLLIN,
                                  on_control, broker)) < 0)
        return result;
    if (broker->task && (result = start_task(broker, &error)) < 0)
        return result;
    brokers_init(broker->event, on_task_end, broker);
    result = identity_refresh(broker, &error);
    approvals_new(broker);
    if (result < 0 || sandbox_adopt(broker, &error) < 0)
        broker_log(broker, "%s", error ? error : "out of memory");
    if (broker->task)
        task_resume(broker);
    broker_want(broker, WANT_RECONCILE, 0);
    return 0;
}

int broker_run(uid_t uid, const char *name)
{
    static struct task task = {.files = -1};
    static struct broker broker = {.reserved = -1,
                                   .state = -1,
                                   .parked = TAILQ_HEAD_INITIALIZER(broker.parked),
                                   .dispatch = request_dispatch};
    int result;

    broker.uid = uid;
    broker.task = (task.name = name) ? &task : NULL;
    if ((result = start(&broker)) < 0 || (result = sd_event_loop(broker.event)) < 0) {
        broker_log(&broker, "cannot keep the account: %s", strerror(-result));
        _exit(EXIT_FAILURE);
    }
    flood_end(&broker);
    return EXIT_SUCCESS;
}
