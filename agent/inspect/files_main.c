/*
 * paddock-files: the host's one reader of file events, so that a change costs its writer the same
 * whatever the number of accounts. It ends when it has none, which takes the marks away.
 */
#include "agent/inspect/confinement.h"
#include "agent/inspect/file_events.h"
#include "agent/inspect/file_mutes.h"
#include "agent/inspect/file_names.h"
#include "agent/inspect/file_routes.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/loop.h"
#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* Events that wait in the kernel's queue merge, and wake nobody. A process may end meanwhile. */
#define PAUSE (SECOND / 200)
#define LINGER (SECOND / 2)
#define BROKERS_RETURN SECOND /* after a reader is killed */

struct connection {
    struct source source;
    struct wire_message message;
    bool stands_by;
};

static size_t n_awaited, n_standing_by;
static bool was_used;

static void take_watch(struct wire_message *watch)
{
    struct list points = {0};

    routes_add(watch);
    routes_list_points(&points);
    names_set_points(&points);
    mutes_lift();
}

static void on_message(void *data)
{
    struct connection *connection = data;
    struct wire_message *message = &connection->message;
    int result = wire_receive(connection->source.fd, message, WIRE_LENGTH_MAX);
    bool is_watch = result == 0 && message->header.type == RECORDER_WATCH && !connection->stands_by;

    if (result == -EAGAIN)
        return;
    --*(connection->stands_by ? &n_standing_by : &n_awaited);
    connection->stands_by = is_watch && message->n_fds == 0;
    n_standing_by += connection->stands_by;
    was_used |= !connection->stands_by;
    if (is_watch && message->n_fds == 1)
        take_watch(message);
    wire_clear(message);
    if (!connection->stands_by) {
        loop_close(&connection->source);
        free(connection);
    }
}

static void on_connection(void *unused)
{
    for (int fd;
         (fd = accept4(RECORDER_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct connection *connection = allocate(1, sizeof(*connection));

        connection->source = (struct source){fd, on_message, connection};
        n_awaited++;
        if (loop_await(&connection->source, EPOLLIN) < 0)
            _exit(EXIT_FAILURE);
    }
}

static void on_holder_end(void *unused)
{
    _exit(EXIT_FAILURE);
}

static struct source listening = {RECORDER_SOCKET_FD, on_connection},
                     holder = {HOLD_FD, on_holder_end};

/* Bounded, since a recorder can keep its stream ready. Ready sources take turns. */
static void run_sources(void)
{
    for (size_t left = 4 * (routes_count() + n_awaited + 1); left > 0 && loop_run(); left--)
        continue;
}

static bool is_needed(void)
{
    return routes_count() > 0 || n_awaited > 0 || (n_standing_by > 0 && !was_used);
}

/* From here on a broker starts a new reader. One that has connected already is served to its end.
 */
static void refuse_newcomers(void)
{
    shutdown(listening.fd, SHUT_RDWR);
    on_connection(NULL);
    loop_close(&listening);
}

static void serve(int loop, uint64_t paused_until)
{
    uint64_t needed_until = 0;
    bool has_more = false;

    while (listening.fd >= 0 || is_needed()) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        bool is_paused = now < paused_until;
        struct pollfd inputs[] = {{loop, POLLIN}, {is_paused ? -1 : RECORDER_GROUP_FD, POLLIN}};

        needed_until = is_needed() ? 0 : needed_until > 0 ? needed_until : now + LINGER;
        if (needed_until > 0 && now >= needed_until) {
            refuse_newcomers();
            continue;
        }
        if (TEMP_FAILURE_RETRY(
                poll(inputs, COUNT(inputs),
                     has_more ? 0 : loop_timeout(is_paused ? paused_until : needed_until))) < 0)
            _exit(EXIT_FAILURE);
        if (!inputs[1].revents && !has_more)
            run_sources();
        else if (!(has_more = events_read(run_sources)) && events_are_monotonous())
            paused_until = clock_now(CLOCK_MONOTONIC) + PAUSE;
        while (routes_take_requests()) {
            events_drain(run_sources);
            routes_answer_requests();
            routes_flush();
        }
        routes_flush();
    }
}

int main(int argc, char **argv)
{
    bool resumes = argc > 1 && streq(argv[1], RECORDER_RESUMES);
    int loop = loop_start();

    holder_use(HOLD_FD);
    if (loop < 0 || confinement_enter_file_reader() < 0 || loop_await(&listening, EPOLLIN) < 0 ||
        loop_await(&holder, EPOLLRDHUP) < 0)
        _exit(EXIT_FAILURE);
    serve(loop, resumes ? clock_now(CLOCK_MONOTONIC) + BROKERS_RETURN : 0);
    /* Not a return, since the handlers of exit() may need calls that the filter refuses. */
    _exit(EXIT_SUCCESS);
}
