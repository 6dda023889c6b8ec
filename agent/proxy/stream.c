#include "agent/proxy/stream.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#define EVENTS (EPOLLIN | EPOLLOUT | EPOLLET)
#define READ_SIZE ((size_t)32 << 10)

int stream_open(struct stream *stream, sd_event *event, int fd, sd_event_io_handler_t handler,
                void *userdata)
{
    int result = sd_event_add_io(event, &stream->source, fd, EVENTS, handler, userdata);

    if (result < 0)
        close(fd);
    else
        stream->fd = fd;
    return result;
}

int stream_connect(int fd, const struct in6_addr *address, uint16_t port)
{
    const struct sockaddr_in ipv4 = {AF_INET, htons(port), {address->s6_addr32[3]}};
    const struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = *address};
    int result = IN6_IS_ADDR_V4MAPPED(address)
                     ? connect(fd, (const struct sockaddr *)&ipv4, sizeof(ipv4))
                     : connect(fd, (const struct sockaddr *)&ipv6, sizeof(ipv6));

    if (result < 0 && errno != EINPROGRESS)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return 0;
}

void stream_note(struct stream *stream, uint32_t events)
{
    stream->readable |= (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0;
    stream->writable |= (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
    stream->broken |= (events & EPOLLERR) != 0;
}

void stream_close(struct stream *stream, bool abort)
{
    if (stream->source) {
        sd_event_source_disable_unref(stream->source);
        if (abort)
            setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                       sizeof(struct linger));
        close(stream->fd);
    }
    SSL_free(stream->tls);
    buffer_clear(&stream->in);
    buffer_clear(&stream->out);
    *stream = (struct stream){0};
}

bool stream_did_read(struct stream *stream, ssize_t size)
{
    if (size < 0 && errno == EAGAIN)
        return stream->readable = false;
    stream->n_read += size > 0 ? size : 0;
    stream->ended = size <= 0;
    stream->reset = size < 0;
    return true;
}

bool stream_did_write(struct stream *stream, ssize_t size)
{
    if (size < 0 && errno == EAGAIN)
        return stream->writable = false;
    stream->n_written += size > 0 ? size : 0;
    stream->broken |= size < 0;
    return true;
}

/* Gives what the system call would have. With no renegotiation, either call only has to wait. */
static ssize_t as_system_call(const struct stream *stream, int size)
{
    int error = SSL_get_error(stream->tls, size);

    errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
    return size > 0 ? size : error == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

static ssize_t receive(struct stream *stream, char *room)
{
    if (!stream->tls)
        return recv(stream->fd, room, READ_SIZE, 0);
    ERR_clear_error();
    return as_system_call(stream, SSL_read(stream->tls, room, READ_SIZE));
}

static ssize_t transmit(struct stream *stream, const char *data, size_t size)
{
    if (!stream->tls)
        return send(stream->fd, data, size, 0);
    ERR_clear_error();

    ssize_t sent = as_system_call(stream, SSL_write(stream->tls, data, (int)size));
    return sent == 0 ? -1 : sent;
}

bool stream_fill(struct stream *stream)
{
    if (!stream->readable || stream->ended)
        return false;

    ssize_t size = receive(stream, buffer_reserve(&stream->in, READ_SIZE));
    bool changed = stream_did_read(stream, size);

    buffer_commit(&stream->in, size > 0 ? (size_t)size : 0);
    return changed;
}

bool stream_flush(struct stream *stream)
{
    if (buffer_length(&stream->out) == 0)
        return false;
    if (stream->broken) {
        buffer_clear(&stream->out);
        return true;
    }
    if (!stream->writable)
        return false;

    ssize_t size = transmit(stream, buffer_data(&stream->out), buffer_length(&stream->out));
    if (size > 0)
        buffer_consume(&stream->out, (size_t)size);
    return stream_did_write(stream, size);
}

void stream_shut(struct stream *stream)
{
    if (!stream->shut && buffer_length(&stream->out) == 0) {
        if (stream->tls && !stream->broken && !stream->reset)
            SSL_shutdown(stream->tls);
        shutdown(stream->fd, SHUT_WR);
        stream->shut = true;
    }
}

void stream_rearm(struct stream *stream)
{
    if (stream->source)
        sd_event_source_set_io_events(stream->source, EVENTS);
}
