#include "agent/lib/channel.h"

#include "agent/lib/cleanup.h"

#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int channel_send(int channel, const struct channel_packet *packet, int fd)
{
    struct channel_storage storage;
    union control control = {.space = {0}};
    struct iovec data = {storage.bytes};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    char *end = mempcpy(storage.bytes, &packet->header, sizeof(packet->header));

    for (size_t i = 0; i < TEXT_COUNT; i++) {
        const char *text = packet->texts[i] ? packet->texts[i] : "";

        end = mempcpy(end, text, strnlen(text, CHANNEL_TEXT_MAX));
        *end++ = '\0';
    }
    data.iov_len = (size_t)(end - storage.bytes);
    if (fd >= 0) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

static int unpack(const char *bytes, size_t size, struct channel_packet *packet)
{
    size_t offset = sizeof(packet->header);

    if (size < offset)
        return -EBADMSG;
    memcpy(&packet->header, bytes, offset);
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        size_t length = strnlen(bytes + offset, size - offset);

        if (length == size - offset || length > CHANNEL_TEXT_MAX)
            return -EBADMSG;
        packet->texts[i] = length > 0 ? bytes + offset : NULL;
        offset += length + 1;
    }
    return 0;
}

int channel_receive(int channel, struct channel_storage *storage, struct channel_packet *packet,
                    int *fd)
{
    CLEANUP(closep) int received = -1;
    union control control = {.space = {0}};
    struct iovec data = {storage->bytes, sizeof(storage->bytes)};
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = fd ? &control : NULL,
        .msg_controllen = fd ? sizeof(control) : 0,
    };
    ssize_t size = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (size <= 0)
        return size < 0 ? -errno : -ECONNRESET;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&received, CMSG_DATA(&control.header), sizeof(received));

    int result = unpack(storage->bytes, (size_t)size, packet);
    if (result == 0 && fd)
        *fd = take_fd(&received);
    return result;
}
