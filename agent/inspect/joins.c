#include "agent/inspect/joins.h"

#include "agent/inspect/file_watch.h"
#include "agent/inspect/held_calls.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/loop.h"
#include "agent/inspect/proc.h"
#include "agent/lib/recorder_protocol.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#define QUESTION_MAX 256

/* A connection, and then one seccomp filter, shared by a joined process and all that it starts. */
struct join {
    enum {
        AWAITS_ROOT,
        AWAITS_LISTENER,
        ANSWERS
    } stage;
    struct source connection; /* until the handover */
    struct wire_message message;
    struct notify_listener listener;
    struct callers callers;
    uint64_t ended_at;
    STAILQ_ENTRY(join) link;
};

static size_t joins_max, n_joins, n_answering;
static STAILQ_HEAD(, join) ended = STAILQ_HEAD_INITIALIZER(ended);

/* Closing a listener makes every execve under its filter fail, so no error lets one through. */
static void join_free(struct join *join)
{
    n_joins--;
    n_answering -= join->stage == ANSWERS;
    loop_close(&join->connection);
    closep(&join->listener.fd);
    wire_clear(&join->message);
    held_calls_end(&join->callers);
    free(join);
}

void joins_take(const struct notify_item *item)
{
    struct join *join = item->listener->owner;

    if (!item->ended) {
        held_calls_answer(&join->callers, join->listener.fd, &item->notice);
        return;
    }
    closep(&join->listener.fd);
    join->ended_at = file_watch_catch_up();
    STAILQ_INSERT_TAIL(&ended, join, link);
}

void joins_tidy(void)
{
    for (struct join *join;
         (join = STAILQ_FIRST(&ended)) && file_watch_has_reached(join->ended_at);) {
        STAILQ_REMOVE_HEAD(&ended, link);
        join_free(join);
    }
}

bool joins_remain(void)
{
    return n_joins > n_answering;
}

static pid_t find_socket(uint64_t inode)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};

    return inode == 0 || holder_ask_number(HOLD_SOCKET, HOLD_NUMBER, inode, &answer) < 0
               ? 0
               : wire_number(wire_get(&answer, HOLD_PROCESS));
}

/* A peer that lets answers pile up loses its connection. */
static int answer_question(const struct wire_message *question, int fd)
{
    CLEANUP(wire_clear) struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    const struct owner *owner = NULL;
    CLEANUP(freep) char *program = NULL;
    struct owner found;
    pid_t process;

    if (question->header.type == RECORDER_CALLER) {
        owner = owners_note_command(wire_number(wire_get(question, RECORDER_PROCESS)),
                                    wire_get(question, RECORDER_COMMAND_ID));
    } else if (question->header.type != RECORDER_SOCKET) {
        return -EBADMSG;
    } else if ((process = find_socket(wire_get_bits(question, RECORDER_INODE))) > 0) {
        owners_find(process, &found);
        owner = &found;
        wire_add_number(&answer, RECORDER_PROCESS, process);
        program = proc_link(process, "exe");
        wire_add(&answer, WIRE_PROGRAM, program);
    }
    wire_add(&answer, RECORDER_SESSION, owner && *owner->session ? owner->session : NULL);
    return wire_send(fd, &answer);
}

static int take_order(struct join *join)
{
    switch (join->message.header.type) {
    case WIRE_JOIN:
        join->stage = AWAITS_LISTENER;
        join->callers.context = join->message;
        join->message = (struct wire_message){0};
        return 0;
    case RECORDER_QUESTIONS:
        join->stage = ANSWERS;
        n_answering++;
        return 0;
    case RECORDER_WATCH:
        file_watch_set(join->message.n_fds > 0 ? take_fd(&join->message.fds[0]) : -1);
        return -ECANCELED;
    default:
        answer_question(&join->message, join->connection.fd);
        return -ECANCELED;
    }
}

static int take_listener(struct join *join)
{
    int result = join->message.n_fds == 1 ? held_calls_begin(&join->callers) : -EBADMSG;

    if (result < 0)
        return result;
    join->listener = (struct notify_listener){take_fd(&join->message.fds[0]), join};
    loop_close(&join->connection);
    return notify_add(&join->listener);
}

static void on_message(void *data)
{
    static const size_t limits[] = {[AWAITS_ROOT] = WIRE_LENGTH_MAX, [ANSWERS] = QUESTION_MAX};
    struct join *join = data;
    int result = wire_receive(join->connection.fd, &join->message, limits[join->stage]);

    if (result == -EAGAIN)
        return;
    if (result == 0)
        result = join->stage == AWAITS_ROOT ? take_order(join)
                 : join->stage == ANSWERS   ? answer_question(&join->message, join->connection.fd)
                                            : take_listener(join);
    wire_clear(&join->message);
    if (result < 0)
        join_free(join);
}

static void on_connection(void *unused)
{
    CLEANUP(closep) int fd = accept4(RECORDER_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct join *join;

    if (fd < 0 || n_joins >= joins_max)
        return;
    n_joins++;
    join = allocate(1, sizeof(*join));
    join->connection = (struct source){take_fd(&fd), on_message, join};
    join->listener.fd = -1;
    if (loop_await(&join->connection, EPOLLIN) < 0)
        join_free(join);
    else
        on_message(join);
}

int joins_start(size_t most)
{
    static struct source listening = {RECORDER_SOCKET_FD, on_connection};

    joins_max = most;
    return loop_await(&listening, EPOLLIN);
}
