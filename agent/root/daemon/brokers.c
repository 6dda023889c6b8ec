#include "agent/lib/message.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/root/base/base.h"
#include "agent/root/broker/run.h"
#include "agent/root/daemon/daemon.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <sys/socket.h>

/* For a broker that died and left a sandbox. */
#define RESTART_DELAY_US 200000

/* The kernel doubles this, and charges under 1 KiB for each connection that waits for a broker. */
#define QUEUE_SIZE (1 << 20)

struct broker_link {
    LIST_ENTRY(broker_link) link;
    uid_t uid;
    int control;
    sd_event_source *source;
    uint64_t n_passed;
};

static LIST_HEAD(, broker_link) brokers;

static void release(struct broker_link *broker)
{
    LIST_REMOVE(broker, link);
    sd_event_source_disable_unref(broker->source);
    close(broker->control);
    free(broker);
}

static bool has_base(uid_t uid)
{
    char path[64];

    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u/" BASE_LOCK_FILE, uid);
    return access(path, F_OK) == 0;
}

static int on_resume(sd_event_source *source, uint64_t now, void *data)
{
    brokers_resume(sd_event_source_get_event(source));
    return 0;
}

/* A broker is idle only if no connection is still on its way to it. */
static int on_control(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker_link *broker = data;
    uint64_t n_received = 0;
    ssize_t size = recv(fd, &n_received, sizeof(n_received), 0);

    if (size <= 0)
        fprintf(stderr, "paddockd: the broker of uid %u ended unexpectedly\n", broker->uid);
    if (size <= 0 && has_base(broker->uid))
        sd_event_add_time_relative(sd_event_source_get_event(source), NULL, CLOCK_MONOTONIC,
                                   RESTART_DELAY_US, 1, on_resume, NULL);
    if (size <= 0 || n_received == broker->n_passed)
        release(broker);
    return 0;
}

/* The same file as this process, even after an upgrade has replaced it on disk. */
static _Noreturn void exec_broker(uid_t uid, int control)
{
    char number[16];

    snprintf(number, sizeof(number), "%u", uid);
    if (dup2(control, BROKER_CONTROL_FD) >= 0 && fcntl(BROKER_CONTROL_FD, F_SETFD, 0) == 0 &&
        setsid() > 0) {
        process_close_others(BROKER_CONTROL_FD + 1, NULL, 0);
        process_reset_signals(0);
        execl("/proc/self/exe", "paddockd", BROKER_OPTION, number, NULL);
    }
    perror("paddockd: cannot start a broker");
    _exit(EXIT_FAILURE);
}

static int start(sd_event *event, uid_t uid, struct broker_link **started)
{
    CLEANUP(closep) int far = -1;
    struct broker_link *broker;
    int ends[2], result;
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    far = ends[1];
    if (setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){QUEUE_SIZE}, sizeof(int)) < 0)
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_SIZE}, sizeof(int));
    broker = malloc(sizeof(*broker));
    if (!broker) {
        close(ends[0]);
        return -ENOMEM;
    }
    *broker = (struct broker_link){.uid = uid, .control = ends[0]};
    LIST_INSERT_HEAD(&brokers, broker, link);
    result = sd_event_add_io(event, &broker->source, broker->control, EPOLLIN, on_control, broker);
    if (result >= 0 && (pid = fork()) <= 0) {
        if (pid == 0)
            exec_broker(uid, far);
        result = -errno;
    }
    if (result < 0)
        release(broker);
    else
        *started = broker;
    return result;
}

static struct broker_link *find(uid_t uid)
{
    struct broker_link *broker;

    LIST_FOREACH (broker, &brokers, link)
        if (broker->uid == uid)
            break;
    return broker;
}

static int send_to(struct broker_link *broker, int connection)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(0);
    int result;

    if (connection >= 0)
        wire_add_fd(&message, connection);
    result = wire_send(broker->control, &message);
    broker->n_passed += result == 0 && connection >= 0;
    return result;
}

int brokers_pass(sd_event *event, uid_t uid, int connection)
{
    struct broker_link *broker = find(uid);
    int result = broker ? send_to(broker, connection) : -EPIPE;

    if (result != -EPIPE && result != -ECONNRESET)
        return result;
    if (broker)
        release(take_ptr(&broker));
    result = start(event, uid, &broker);
    return broker ? send_to(broker, connection) : result;
}

static void resume(sd_event *event, const char *folder, bool needs_base)
{
    CLEANUP(closedirp) DIR *state = opendir(folder);
    const struct dirent *entry;
    struct broker_link *broker;

    while (state && (entry = readdir(state))) {
        uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);

        if (uid != 0 && (!needs_base || has_base(uid)) && !find(uid))
            start(event, uid, &broker);
    }
}

void brokers_resume(sd_event *event)
{
    resume(event, PADDOCK_STATE_DIR, true);
    resume(event, PADDOCK_DATA_DIR "/" GRANTS_FOLDER, false);
}

void brokers_tell_of_policy(void)
{
    struct broker_link *broker;

    LIST_FOREACH (broker, &brokers, link)
        send_to(broker, -1);
}

void brokers_release(void)
{
    for (struct broker_link *broker = LIST_FIRST(&brokers), *next; broker; broker = next) {
        next = LIST_NEXT(broker, link);
        release(broker);
    }
}
