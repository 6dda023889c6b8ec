/* A helper's half of a channel. No program with privilege writes to one. */
#include "agent/lib/audit/audit.h"

#include "agent/lib/audit/queue.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

static int channel = -1;
static pthread_mutex_t channel_turn = PTHREAD_MUTEX_INITIALIZER;

/* No event tells a pipe's writer that a reader has come, so it tries again. */
static int send_on_channel(const struct queue_frame *frame)
{
    size_t size = sizeof(*frame) + frame->size, done = 0;
    int result = frame->size > QUEUE_CHANNEL_RECORD_MAX ? -E2BIG : 0, pause_ms = 0;

    pthread_mutex_lock(&channel_turn);
    while (result == 0 && done < size) {
        ssize_t written = write(channel, (const char *)frame + done, size - done);

        if (written >= 0)
            done += written;
        else if (errno == EPIPE || errno == EAGAIN)
            poll(NULL, 0, pause_ms += pause_ms < 200);
        else if (errno != EINTR)
            result = -errno;
    }
    pthread_mutex_unlock(&channel_turn);
    return result;
}

void audit_use_channel(int fd)
{
    signal(SIGPIPE, SIG_IGN);
    channel = fd;
    audit_send = send_on_channel;
}
