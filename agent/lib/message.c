#include "agent/lib/message.h"

#include "agent/lib/text.h"
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>

#define HEADER_SIZE sizeof(struct wire_header)

union fd_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int) * WIRE_FDS_MAX)];
};

static void wipe_fields(struct wire_message *message)
{
    if (message->fields)
        explicit_bzero(message->fields, message->capacity);
    free(message->fields);
}

void wire_clear(struct wire_message *message)
{
    wipe_fields(message);
    for (size_t i = 0; i < message->n_fds; i++)
        closep(&message->fds[i]);
    *message = (struct wire_message){0};
}

void wire_move(struct wire_message *to, struct wire_message *from)
{
    wire_clear(to);
    *to = *from;
    *from = (struct wire_message){0};
}

/* Not realloc(), which would leave a copy of an environment's secrets behind. */
static int reserve(struct wire_message *message, size_t size)
{
    size_t capacity = size > 2 * message->capacity ? size : 2 * message->capacity;
    char *fields;

    if (size <= message->capacity)
        return 0;
    if (size > WIRE_LENGTH_MAX)
        return -EMSGSIZE;
    fields = must(malloc(capacity));
    if (message->fields)
        memcpy(fields, message->fields, message->capacity);
    wipe_fields(message);
    message->fields = fields;
    message->capacity = capacity;
    return 0;
}

void wire_add(struct wire_message *message, char tag, const char *text)
{
    size_t size = text ? strlen(text) + 2 : 0;

    if (!text || message->error < 0)
        return;
    message->error = reserve(message, message->header.length + size);
    if (message->error < 0)
        return;
    message->fields[message->header.length] = tag;
    memcpy(message->fields + message->header.length + 1, text, size - 1);
    message->header.length += size;
}

void wire_add_all(struct wire_message *message, char tag, const char *const *texts)
{
    for (; texts && *texts; texts++)
        wire_add(message, tag, *texts);
}

void wire_add_format(struct wire_message *message, char tag, const char *format, ...)
{
    CLEANUP(wipep) char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    wire_add(message, tag, text);
}

void wire_add_number(struct wire_message *message, char tag, int number)
{
    wire_add_format(message, tag, "%d", number);
}

void wire_add_bits(struct wire_message *message, char tag, uint64_t bits)
{
    wire_add_format(message, tag, "%ju", (uintmax_t)bits);
}

bool wire_has(const struct wire_message *message, char tag, const char *text)
{
    WIRE_EACH (one, message, tag)
        if (streq(one, text))
            return true;
    return false;
}

void wire_set_result(struct wire_message *answer, int result, const char *error)
{
    if (answer->error < 0) {
        result = answer->error;
        wire_clear(answer);
    }
    answer->header.version = WIRE_VERSION;
    answer->header.type = result < 0 ? WIRE_REFUSED : WIRE_DONE;
    if (result < 0) {
        wire_add_number(answer, WIRE_NUMBER, -result);
        wire_add(answer, WIRE_REASON, error);
    }
}

int wire_get_result(const struct wire_message *answer, char **error)
{
    const char *reason;
    int number;

    if (answer->header.type == WIRE_DONE)
        return 0;
    number = wire_number(wire_get(answer, WIRE_NUMBER));
    number = number > 0 && number != EINPROGRESS ? number : EIO;
    reason = wire_get(answer, WIRE_REASON);
    return text_fail(error, -number, "%s", reason ? reason : strerror(number));
}

void wire_append(struct wire_message *message, const struct wire_message *from)
{
    if (message->error == 0 && (message->error = from->error) == 0 && from->header.length > 0 &&
        (message->error = reserve(message, message->header.length + from->header.length)) == 0) {
        memcpy(message->fields + message->header.length, from->fields, from->header.length);
        message->header.length += from->header.length;
    }
}

void wire_copy(struct wire_message *message, const struct wire_message *from, char tag)
{
    WIRE_EACH (text, from, tag)
        wire_add(message, tag, text);
}

uint64_t wire_get_bits(const struct wire_message *message, char tag)
{
    const char *text = wire_get(message, tag);

    return text ? strtoull(text, NULL, 10) : 0;
}

void wire_add_fd(struct wire_message *message, int fd)
{
    int copy;

    if (message->n_fds == WIRE_FDS_MAX)
        message->error = -EMFILE;
    else if ((copy = fcntl(fd, F_DUPFD_CLOEXEC, 3)) < 0)
        message->error = -errno;
    else
        message->fds[message->n_fds++] = copy;
}

int wire_give_fd(struct wire_message *message, int fd)
{
    if (fd < 0)
        return fd;
    wire_add_fd(message, fd);
    close(fd);
    return 0;
}

const char *wire_next(const struct wire_message *message, char tag, const char *previous)
{
    size_t at = previous ? (size_t)(previous - message->fields) + strlen(previous) + 1 : 0;

    for (; at < message->header.length; at += strlen(message->fields + at) + 1)
        if (message->fields[at] == tag)
            return message->fields + at + 1;
    return NULL;
}

const char *wire_get(const struct wire_message *message, char tag)
{
    return wire_next(message, tag, NULL);
}

const char **wire_get_all(const struct wire_message *message, char tag)
{
    const char **texts;
    size_t count = 0;

    WIRE_EACH (text, message, tag)
        count++;
    texts = allocate(count + 1, sizeof(*texts));
    count = 0;
    WIRE_EACH (text, message, tag)
        texts[count++] = text;
    return texts;
}

int wire_number(const char *text)
{
    char *end;
    long number;

    if (!text || *text < '0' || *text > '9')
        return -1;
    number = strtol(text, &end, 10);
    return *end || number > INT_MAX ? -1 : (int)number;
}

static ssize_t send_rest(int fd, struct wire_message *message)
{
    size_t in_header = message->progress < HEADER_SIZE ? message->progress : HEADER_SIZE;
    size_t in_fields = message->progress - in_header;
    struct iovec parts[] = {
        {(char *)&message->header + in_header, HEADER_SIZE - in_header},
        {in_fields ? message->fields + in_fields : message->fields,
         message->header.length - in_fields},
    };
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    size_t fds_size = message->n_fds * sizeof(int);
    union fd_space space = {.bytes = {0}};

    if (message->progress == 0 && fds_size > 0) {
        space.header.cmsg_len = CMSG_LEN(fds_size);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&space.header), message->fds, fds_size);
        packet.msg_control = &space;
        packet.msg_controllen = CMSG_SPACE(fds_size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &packet, MSG_NOSIGNAL));
}

int wire_send(int fd, struct wire_message *message)
{
    if (message->error < 0)
        return message->error;
    while (message->progress < HEADER_SIZE + message->header.length) {
        ssize_t sent = send_rest(fd, message);

        if (sent < 0)
            return -errno;
        message->progress += sent;
    }
    return 0;
}

static int take_fds(struct wire_message *message, struct msghdr *packet)
{
    int result = packet->msg_flags & MSG_CTRUNC ? -EMFILE : 0;

    for (struct cmsghdr *part = CMSG_FIRSTHDR(packet); part; part = CMSG_NXTHDR(packet, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; at < part->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
            int fd;

            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            if (message->n_fds < WIRE_FDS_MAX) {
                message->fds[message->n_fds++] = fd;
            } else {
                close(fd);
                result = -EMFILE;
            }
        }
    }
    return result;
}

static int receive_some(int fd, struct wire_message *message, void *buffer, size_t size)
{
    union fd_space space;
    struct iovec part = {buffer, size};
    struct msghdr packet = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof(space)};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(fd, &packet, MSG_CMSG_CLOEXEC));

    if (received <= 0)
        return received < 0 ? -errno : -ECONNRESET;
    message->progress += received;
    return take_fds(message, &packet);
}

int wire_receive(int fd, struct wire_message *message, size_t limit)
{
    struct wire_header *header = &message->header;
    int result = 0;

    while (result == 0 && message->progress < HEADER_SIZE)
        result = receive_some(fd, message, (char *)header + message->progress,
                              HEADER_SIZE - message->progress);
    if (result < 0)
        return result;
    if (header->version != WIRE_VERSION)
        return -EPROTONOSUPPORT;
    result = header->length > limit ? -EMSGSIZE : reserve(message, header->length);
    while (result == 0 && message->progress < HEADER_SIZE + header->length) {
        size_t have = message->progress - HEADER_SIZE;

        result = receive_some(fd, message, message->fields + have, header->length - have);
    }
    if (result == 0 && header->length > 0 && message->fields[header->length - 1] != '\0')
        return -EBADMSG;
    return result;
}

int wire_send_text(int fd, uint16_t type, const char *text)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(type);

    wire_add(&message, WIRE_TEXT, text);
    return wire_send(fd, &message);
}

int wire_send_number(int fd, uint16_t type, int number)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(type);

    wire_add_number(&message, WIRE_NUMBER, number);
    return wire_send(fd, &message);
}
