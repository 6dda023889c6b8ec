#include "agent/base/paths.h"
#include "agent/base/process.h"
#include "agent/daemon/daemon.h"
#include "agent/keeper/run.h"
#include "agent/sandbox/frame.h"
#include "agent/wire/message.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <sys/socket.h>

/* For a keeper that died and left a sandbox. */
#define RESTART_DELAY_US 200000

/* The kernel doubles this, and charges under 1 KiB for each connection that waits for a keeper. */
#define QUEUE_SIZE (1 << 20)

struct keeper_link {
    LIST_ENTRY(keeper_link) link;
    uid_t uid;
    int control;
    sd_event_source *source;
    uint64_t n_passed;
};

static LIST_HEAD(, keeper_link) keepers;

static void release(struct keeper_link *keeper)
{
    LIST_REMOVE(keeper, link);
    sd_event_source_disable_unref(keeper->source);
    close(keeper->control);
    free(keeper);
}

static bool has_frame(uid_t uid)
{
    char path[64];

    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u/" FRAME_LOCK_FILE, uid);
    return access(path, F_OK) == 0;
}

static int on_resume(sd_event_source *source, uint64_t now, void *data)
{
    keepers_resume(sd_event_source_get_event(source));
    return 0;
}

/* A keeper is idle only if no connection is still on its way to it. */
static int on_control(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct keeper_link *keeper = data;
    uint64_t n_received = 0;
    ssize_t size = recv(fd, &n_received, sizeof(n_received), 0);

    if (size <= 0)
        fprintf(stderr, "paddockd: the keeper of uid %u ended unexpectedly\n", keeper->uid);
    if (size <= 0 && has_frame(keeper->uid))
        sd_event_add_time_relative(sd_event_source_get_event(source), NULL, CLOCK_MONOTONIC,
                                   RESTART_DELAY_US, 1, on_resume, NULL);
    if (size <= 0 || n_received == keeper->n_passed)
        release(keeper);
    return 0;
}

/* The same file as this process, even after an upgrade has replaced it on disk. */
static _Noreturn void exec_keeper(uid_t uid, int control)
{
    char number[16];

    snprintf(number, sizeof(number), "%u", uid);
    if (dup2(control, KEEPER_CONTROL_FD) >= 0 && fcntl(KEEPER_CONTROL_FD, F_SETFD, 0) == 0 &&
        setsid() > 0) {
        process_close_others(KEEPER_CONTROL_FD + 1, NULL, 0);
        process_reset_signals(0);
        execl("/proc/self/exe", "paddockd", KEEPER_OPTION, number, NULL);
    }
    perror("paddockd: cannot start a keeper");
    _exit(EXIT_FAILURE);
}

static int start(sd_event *event, uid_t uid, struct keeper_link **started)
{
    CLEANUP(closep) int far = -1;
    struct keeper_link *keeper;
    int ends[2], result;
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    far = ends[1];
    if (setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){QUEUE_SIZE}, sizeof(int)) < 0)
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_SIZE}, sizeof(int));
    keeper = malloc(sizeof(*keeper));
    if (!keeper) {
        close(ends[0]);
        return -ENOMEM;
    }
    *keeper = (struct keeper_link){.uid = uid, .control = ends[0]};
    LIST_INSERT_HEAD(&keepers, keeper, link);
    result = sd_event_add_io(event, &keeper->source, keeper->control, EPOLLIN, on_control, keeper);
    if (result >= 0 && (pid = fork()) <= 0) {
        if (pid == 0)
            exec_keeper(uid, far);
        result = -errno;
    }
    if (result < 0)
        release(keeper);
    else
        *started = keeper;
    return result;
}

static struct keeper_link *find(uid_t uid)
{
    struct keeper_link *keeper;

    LIST_FOREACH (keeper, &keepers, link)
        if (keeper->uid == uid)
            break;
    return keeper;
}

static int send_to(struct keeper_link *keeper, int connection)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(0);
    int result;

    if (connection >= 0)
        wire_add_fd(&message, connection);
    result = wire_send(keeper->control, &message);
    keeper->n_passed += result == 0 && connection >= 0;
    return result;
}

int keepers_pass(sd_event *event, uid_t uid, int connection)
{
    struct keeper_link *keeper = find(uid);
    int result = keeper ? send_to(keeper, connection) : -EPIPE;

    if (result != -EPIPE && result != -ECONNRESET)
        return result;
    if (keeper)
        release(take_ptr(&keeper));
    result = start(event, uid, &keeper);
    return keeper ? send_to(keeper, connection) : result;
}

void keepers_resume(sd_event *event)
{
    CLEANUP(closedirp) DIR *state = opendir(PADDOCK_STATE_DIR);
    const struct dirent *entry;
    struct keeper_link *keeper;

    while (state && (entry = readdir(state))) {
        uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);

        if (uid != 0 && has_frame(uid) && !find(uid))
            start(event, uid, &keeper);
    }
}

void keepers_tell_of_policy(void)
{
    struct keeper_link *keeper;

    LIST_FOREACH (keeper, &keepers, link)
        send_to(keeper, -1);
}

void keepers_release(void)
{
    for (struct keeper_link *keeper = LIST_FIRST(&keepers), *next; keeper; keeper = next) {
        next = LIST_NEXT(keeper, link);
        release(keeper);
    }
}
