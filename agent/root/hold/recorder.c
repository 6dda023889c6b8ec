#include "agent/root/hold/recorder.h"

#include "agent/lib/message.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/spawn.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define ANSWER_MAX 8192

/* A recorder that is stuck must not take the broker with it. */
static const struct timeval patience = {.tv_sec = 5};

static int connect_to(const struct sockaddr_un *address)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
        return -errno;
    return take_fd(&fd);
}

static int start(const struct recorder_join *join, const struct sockaddr_un *address)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    char uid[16], gid[16];

    unlink(address->sun_path);
    if (fd < 0 || access(RECORDER_PROGRAM, X_OK) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    snprintf(uid, sizeof(uid), "%u", join->uid);
    snprintf(gid, sizeof(gid), "%u", join->gid);
    return spawn(&(struct spawn){
        .program = RECORDER_PROGRAM,
        SPAWN_ARGV(RECORDER_NAME, join->account, uid, gid),
        .environment = (const char *const *)environ,
        .fds = {SPAWN_NULL, SPAWN_NULL,
                SPAWN_NULL, [RECORDER_SOCKET_FD] = fd, [RECORDER_BASE_FD] = join->base},
        .n_fds = RECORDER_BASE_FD + 1,
        .orphan = true,
    });
}

/*
 * Named after the base, because the recorder of an earlier one may not have left yet. One of the
 * first release answers no question, and keeps only the commands that it has.
 */
static int name_socket(uid_t uid, int base, struct sockaddr_un *address)
{
    char path[48], about[256];
    ssize_t length;

    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", base);
    if ((length = process_read(AT_FDCWD, path, about, sizeof(about))) < 0)
        return (int)length;
    snprintf(address->sun_path, sizeof(address->sun_path), PADDOCK_STATE_DIR "/%u/recorder-2.%llu",
             uid, process_field(about, "Pid", 10, 0));
    return 0;
}

int recorder_ask(uid_t uid, int base, struct wire_message *question, struct wire_message *answer)
{
    struct sockaddr_un address = {AF_UNIX};
    int result = name_socket(uid, base, &address);
    CLEANUP(closep) int fd = result < 0 ? result : connect_to(&address);

    if (fd < 0 || (result = wire_send(fd, question)) < 0 || !answer)
        return fd < 0 ? fd : result;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    return wire_receive(fd, answer, ANSWER_MAX);
}

int recorder_reach(const struct recorder_join *join)
{
    struct sockaddr_un address = {AF_UNIX};
    int result = name_socket(join->uid, join->base, &address);
    int fd = result < 0 ? result : connect_to(&address);

    if (result == 0 && (fd == -ENOENT || fd == -ECONNREFUSED))
        fd = (result = start(join, &address)) < 0 ? result : connect_to(&address);
    return fd;
}

int recorder_open_questions(const struct recorder_join *join)
{
    CLEANUP(closep) int fd = recorder_reach(join);
    int result = fd < 0 ? fd : wire_send_text(fd, RECORDER_QUESTIONS, NULL);

    return result < 0 ? result : take_fd(&fd);
}

int recorder_connect(const struct recorder_join *join)
{
    CLEANUP(wire_clear) struct wire_message context = WIRE_MESSAGE(WIRE_JOIN);
    CLEANUP(closep) int fd = recorder_reach(join);
    char host_mounts[32];
    int result;

    if (fd < 0)
        return fd;
    wire_add(&context, RECORDER_SESSION, join->session);
    wire_add(&context, RECORDER_POLICY, join->policy);
    wire_add_all(&context, RECORDER_DENIED, join->denied);
    snprintf(host_mounts, sizeof(host_mounts), "mnt:[%ju]", (uintmax_t)join->host_mounts);
    wire_add(&context, RECORDER_HOST_MOUNTS, join->host_mounts ? host_mounts : NULL);
    wire_add_number(&context, RECORDER_PROCESS, join->service);
    wire_add(&context, RECORDER_COMMAND_ID, join->command_id);
    wire_add(&context, RECORDER_PROBE, join->is_probe ? "" : NULL);
    if (join->secrets)
        wire_add_all(&context, RECORDER_SECRET, join->secrets);
    result = wire_send(fd, &context);
    return result < 0 ? result : take_fd(&fd);
}
