#include "agent/root/hold/reach.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define ROOM_TO_SPARE (64 << 10)

static int open_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){AF_UNIX};
    snprintf(address->sun_path, sizeof(address->sun_path), "%s", path);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int reach_connect(const char *path)
{
    struct sockaddr_un address;
    CLEANUP(closep) int fd = open_socket(path, &address);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fcntl(fd, F_SETFL, 0) < 0)
        return -errno;
    return take_fd(&fd);
}

int reach_listen(const char *path)
{
    struct sockaddr_un address;
    CLEANUP(closep) int fd = open_socket(path, &address);

    unlink(path);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

/* The socket is given room for all of it. */
int reach_send(int fd, struct wire_message *message)
{
    int room = (int)message->header.length + ROOM_TO_SPARE, result;

    setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room));
    result = fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : wire_send(fd, message);
    return fcntl(fd, F_SETFL, 0) < 0 ? -errno : result;
}
