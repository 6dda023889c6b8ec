#include "agent/root/link/listener.h"

#include "agent/lib/message.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/loop.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#define LINGER_LIMIT_US 5000
#define PAUSE_US 100000

static sd_event_source *sources[2];
static listener_pass_fn *pass;
static void *pass_data;

static void ignore(int number)
{
}

/*
 * A caller can send sockets along, and the last close of one can wait for as long as its SO_LINGER
 * says. A signal cuts that short.
 */
static void limit_lingering(bool on)
{
    struct timeval period = {.tv_usec = on ? LINGER_LIMIT_US : 0};

    if (!getenv(TASK_VARIABLE)) /* A task holds up only itself. */
        setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

/* Root speaks for any account, and names it in the header. */
static int on_root_request(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct wire_header header;

    if (recv(fd, &header, sizeof(header), MSG_PEEK | MSG_DONTWAIT) == sizeof(header))
        pass(pass_data, header.account, fd);
    sd_event_source_disable_unref(source);
    close(fd);
    return 0;
}

static int find_peer(int fd, struct ucred *peer)
{
    socklen_t size = sizeof(*peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size) < 0 ? -errno : 0;
}

static int on_pause_end(sd_event_source *timer, uint64_t now, void *source)
{
    sd_event_source_set_enabled(source, SD_EVENT_ON);
    return 0;
}

/* Out of descriptors or memory: callers wait in the queue. */
static void pause_source(sd_event_source *source)
{
    if (sd_event_add_time_relative(sd_event_source_get_event(source), NULL, CLOCK_MONOTONIC,
                                   PAUSE_US, 0, on_pause_end, source) >= 0)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    sd_event *event = sd_event_source_get_event(source);
    struct ucred peer = {0};
    sd_event_source *request;

    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
        pause_source(source);
    if (fd < 0 || find_peer(fd, &peer) < 0) {
        closep(&fd);
    } else if (peer.uid != 0) {
        limit_lingering(true);
        pass(pass_data, peer.uid, fd);
        close(fd);
        limit_lingering(false);
    } else if (sd_event_add_io(event, &request, fd, EPOLLIN, on_root_request, NULL) < 0) {
        close(fd);
    }
    return 0;
}

/* Room for the sender's credentials and for one descriptor. The kernel closes any others. */
static int receive_relayed(int relay, struct ucred *sender)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(*sender)) + CMSG_LEN(sizeof(int))];
    } space;
    struct msghdr packet = {.msg_control = &space, .msg_controllen = sizeof(space.bytes)};
    int fd = -1;

    if (recvmsg(relay, &packet, MSG_CMSG_CLOEXEC) < 0)
        return -1;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&packet); part; part = CMSG_NXTHDR(&packet, part))
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(sender, CMSG_DATA(part), sizeof(*sender));
        else if (part->cmsg_type == SCM_RIGHTS)
            memcpy(&fd, CMSG_DATA(part), sizeof(fd));
    return fd;
}

/* The socket must be the sender's own pair: a connection to someone else bears their name. */
static int on_relay(sd_event_source *source, int relay, uint32_t events, void *data)
{
    struct ucred sender = {0}, peer = {0};
    int fd;

    limit_lingering(true);
    fd = receive_relayed(relay, &sender);
    if (fd >= 0 && sd_is_socket(fd, AF_UNIX, SOCK_STREAM, false) > 0 && find_peer(fd, &peer) == 0 &&
        sender.uid != 0 && peer.uid == sender.uid && peer.pid == sender.pid)
        pass(pass_data, peer.uid, fd);
    closep(&fd);
    limit_lingering(false);
    return 0;
}

/* The socket takes its name only when it is ready, so whoever sees the name can connect. */
static int make_socket(int type, const char *folder, const char *name)
{
    CLEANUP(freep) char *path = text_format("%s/%s", folder, basename(name));
    CLEANUP(closep) int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s.new", path);
    unlink(address.sun_path);
    if (fd < 0 || bind(fd, (void *)&address, sizeof(address)) < 0 ||
        chmod(address.sun_path, 0666) < 0 ||
        (type == SOCK_STREAM
             ? listen(fd, SOMAXCONN)
             : setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int))) < 0 ||
        rename(address.sun_path, path) < 0)
        return -errno;
    return take_fd(&fd);
}

int listener_open(sd_event *event, const char *folder, listener_pass_fn *to, void *data,
                  char **error)
{
    bool given = sd_listen_fds(true) > 0 && fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK) == 0;
    int result =
        loop_watch(event, &sources[0], make_socket(SOCK_DGRAM, folder, PADDOCK_RELAY_SOCKET),
                   EPOLLIN, on_relay, NULL);

    pass = to;
    pass_data = data;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    if (result == 0)
        result = loop_watch(event, &sources[1],
                            given ? SD_LISTEN_FDS_START
                                  : make_socket(SOCK_STREAM, folder, PADDOCK_SOCKET),
                            EPOLLIN, on_connection, NULL);
    if (result < 0)
        return text_fail(error, result, "cannot listen in %s: %m", folder);
    return 0;
}

void listener_close(void)
{
    for (size_t i = 0; i < COUNT(sources); i++)
        sources[i] = sd_event_source_disable_unref(sources[i]);
}
