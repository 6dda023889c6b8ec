#include "agent/proxy/relay.h"

#include <fcntl.h>

/* What the receiver cannot take now leaves the pipe for its queue, so the pipe is empty again. */
static bool splice_across(const int pipe[2], struct stream *from, struct stream *to)
{
    ssize_t size = splice(from->fd, NULL, pipe[1], NULL, TUNNEL_CHUNK, SPLICE_F_NONBLOCK);
    bool changed = stream_did_read(from, size);

    if (size <= 0)
        return changed;

    ssize_t sent = splice(pipe[0], NULL, to->fd, NULL, (size_t)size, SPLICE_F_NONBLOCK);
    stream_did_write(to, sent);

    size_t rest = (size_t)(sent > 0 ? size - sent : size);
    if (rest > 0) {
        /* Bytes left in the pipe would reach another connection. */
        if (read(pipe[0], buffer_reserve(&to->out, rest), rest) != (ssize_t)rest)
            _exit(EXIT_FAILURE);
        buffer_commit(&to->out, rest);
    }
    return true;
}

bool relay_pump(struct worker *worker, struct stream *from, struct stream *to)
{
    buffer_move(&to->out, &from->in);

    bool changed = stream_flush(to);
    if (buffer_length(&to->out) > 0 || to->broken)
        return changed;
    if (from->ended && !from->reset)
        stream_shut(to);
    if (from->ended || !from->readable || !to->writable)
        return changed;
    return (from->tls ? stream_fill(from) : splice_across(worker->pipe, from, to)) || changed;
}

bool relay_is_drained(const struct stream *from, const struct stream *to)
{
    return to->broken || (from->ended && buffer_length(&to->out) == 0);
}

enum step relay_step(struct connection *connection)
{
    struct stream *client = &connection->client, *server = &connection->server;
    bool changed = relay_pump(connection->worker, client, server);

    changed |= relay_pump(connection->worker, server, client);

    bool up = relay_is_drained(client, server), down = relay_is_drained(server, client);
    if ((up && client->reset) || (down && server->reset))
        return STEP_ABORT;
    if (up && down)
        return STEP_CLOSE;
    return changed ? STEP_AGAIN : STEP_WAIT;
}
