#include "agent/root/link/brokers.h"

#include "agent/lib/message.h"
#include "agent/lib/spawn.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"

#include <sys/queue.h>
#include <sys/socket.h>

/* The kernel doubles this, and charges under 1 KiB for each connection that waits for a broker. */
#define QUEUE_SIZE (1 << 20)

struct broker_link {
    LIST_ENTRY(broker_link) link;
    uid_t uid;
    char task[TASK_NAME_MAX + 1];
    int control;
    sd_event_source *source;
    uint64_t n_passed;
};

static LIST_HEAD(, broker_link) brokers;
static sd_event *the_event;
static void (*tell_of_end)(void *data, bool has_failed);
static void *the_data;

void brokers_init(sd_event *event, void (*on_end)(void *data, bool has_failed), void *data)
{
    the_event = event;
    tell_of_end = on_end;
    the_data = data;
}

static void release(struct broker_link *broker)
{
    LIST_REMOVE(broker, link);
    sd_event_source_disable_unref(broker->source);
    close(broker->control);
    free(broker);
}

/* A broker is idle only if no connection is still on its way to it. */
static int on_control(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker_link *broker = data;
    uint64_t n_received = 0;
    ssize_t size = recv(fd, &n_received, sizeof(n_received), 0);

    if (size <= 0)
        fprintf(stderr, "paddockd: the broker of uid %u ended unexpectedly\n", broker->uid);
    if (size <= 0 || n_received == broker->n_passed) {
        release(broker);
        tell_of_end(the_data, size <= 0);
    }
    return 0;
}

static struct broker_link *find(uid_t uid, const char *task)
{
    struct broker_link *broker;

    LIST_FOREACH (broker, &brokers, link)
        if (task ? streq(broker->task, task) : broker->uid == uid)
            break;
    return broker;
}

/* It is the same file as this process, even after an upgrade has replaced that on disk. */
int brokers_start(uid_t uid, const char *task)
{
    CLEANUP(closep) int far = -1;
    struct broker_link *broker;
    int ends[2], result;

    if (find(uid, task))
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    far = ends[1];
    if (setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){QUEUE_SIZE}, sizeof(int)) < 0)
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_SIZE}, sizeof(int));
    broker = allocate(1, sizeof(*broker));
    *broker = (struct broker_link){.uid = uid, .control = ends[0]};
    snprintf(broker->task, sizeof(broker->task), "%s", task ? task : "");
    LIST_INSERT_HEAD(&brokers, broker, link);
    result = sd_event_add_io(the_event, &broker->source, ends[0], EPOLLIN, on_control, broker);
    if (result >= 0)
        result = spawn(&(struct spawn){.program = "/proc/self/exe",
                                       SPAWN_ARGV("paddockd", BROKER_OPTION, TEXT_OF(uid), task),
                                       .environment = (const char *const *)environ,
                                       SPAWN_FDS(STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, far),
                                       .orphan = task != NULL});
    if (result < 0)
        release(broker);
    return result < 0 ? result : 0;
}

static int send_to(struct broker_link *broker, int connection, pid_t origin, int loan)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(0);
    int result;

    if (connection >= 0)
        wire_add_fd(&message, connection);
    if (loan >= 0)
        wire_add_fd(&message, loan);
    message.header.account = origin;
    result = wire_send(broker->control, &message);
    broker->n_passed += result == 0 && connection >= 0;
    return result;
}

int brokers_pass(uid_t uid, const char *task, int connection, pid_t origin, int loan)
{
    struct broker_link *broker = find(uid, task);
    int result = broker ? send_to(broker, connection, origin, loan) : -EPIPE;

    if (result != -EPIPE && result != -ECONNRESET)
        return result;
    if (broker)
        release(broker);
    result = brokers_start(uid, task);
    return (broker = find(uid, task)) ? send_to(broker, connection, origin, loan) : result;
}

bool brokers_have(const char *task)
{
    return task ? find(0, task) != NULL : !LIST_EMPTY(&brokers);
}

void brokers_tell_of_news(void)
{
    struct broker_link *broker;

    LIST_FOREACH (broker, &brokers, link)
        send_to(broker, -1, 0, -1);
}

void brokers_release(void)
{
    for (struct broker_link *broker = LIST_FIRST(&brokers), *next; broker; broker = next) {
        next = LIST_NEXT(broker, link);
        release(broker);
    }
}
