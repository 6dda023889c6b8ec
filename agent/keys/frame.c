#include "agent/keys/frame.h"

#include "agent/lib/cleanup.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <sys/socket.h>

struct cursor frame_content(const struct frame *frame)
{
    return (struct cursor){frame->bytes + sizeof(uint32_t), frame->size - sizeof(uint32_t)};
}

struct frame *frame_new(void)
{
    struct frame *frame = allocate(1, sizeof(*frame));

    frame->size = sizeof(uint32_t);
    return frame;
}

/* What does not fit is left out, and the agent refuses the rest. */
void frame_add(struct frame *frame, const void *data, size_t size)
{
    if (size == 0 || size > sizeof(frame->bytes) - frame->size)
        return;
    memcpy(frame->bytes + frame->size, data, size);
    frame->size += size;
    memcpy(frame->bytes, &(uint32_t){htonl(frame->size - sizeof(uint32_t))}, sizeof(uint32_t));
}

void frame_add_string(struct frame *frame, const void *data, size_t size)
{
    frame_add(frame, &(uint32_t){htonl(size)}, sizeof(uint32_t));
    frame_add(frame, data, size);
}

/* Keys and signatures both start with their type. */
struct frame *frame_start_with(const char *type)
{
    struct frame *frame = frame_new();

    frame_add_string(frame, type, strlen(type));
    return frame;
}

char *frame_encode(struct cursor bytes)
{
    char *text = allocate(2 * bytes.left + 4, 1);

    EVP_EncodeBlock((unsigned char *)text, bytes.data, (int)bytes.left);
    return text;
}

static size_t length_at(const unsigned char *bytes)
{
    uint32_t length;

    memcpy(&length, bytes, sizeof(length));
    return ntohl(length);
}

int frame_read(int fd, struct frame *frame)
{
    for (;;) {
        size_t length = frame->size < LENGTH_SIZE ? 1 : length_at(frame->bytes);
        ssize_t got;

        if (length == 0 || length > FRAME_MAX)
            return -EMSGSIZE;
        if (frame->size == LENGTH_SIZE + length)
            return 1;
        got = read(fd, frame->bytes + frame->size, LENGTH_SIZE + length - frame->size);
        if (got <= 0)
            return got < 0 && errno == EAGAIN ? 0 : -ECONNRESET;
        frame->size += got;
    }
}

char *frame_string(const struct frame *frame, size_t *offset)
{
    size_t start = *offset + LENGTH_SIZE, length;
    char *text;

    if (start > frame->size || (length = length_at(frame->bytes + *offset)) > frame->size - start)
        return NULL;
    text = allocate(2 * length + 4, 1);
    EVP_EncodeBlock((unsigned char *)text, frame->bytes + start, (int)length);
    *offset = start + length;
    return text;
}
