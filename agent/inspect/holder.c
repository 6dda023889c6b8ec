#include "agent/inspect/holder.h"

#include <fcntl.h>
#include <pthread.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int holder = -1;

void holder_use(int fd)
{
    holder = fd;
}

int holder_ask(struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(freep) char *error = NULL;
    int result = holder < 0 ? -ENOTCONN : request->error;

    wire_clear(answer);
    pthread_mutex_lock(&turn);
    if (result == 0 &&
        (wire_send(holder, request) < 0 || wire_receive(holder, answer, WIRE_LENGTH_MAX) < 0))
        _exit(EXIT_FAILURE);
    pthread_mutex_unlock(&turn);
    wire_clear(request);
    return result < 0 ? result : wire_get_result(answer, &error);
}

int holder_ask_number(enum hold_verb verb, char tag, uint64_t number, struct wire_message *answer)
{
    struct wire_message request = WIRE_MESSAGE(verb);

    wire_add_bits(&request, tag, number);
    return holder_ask(&request, answer);
}

int holder_ask_name(enum hold_verb verb, const char *name, struct wire_message *answer)
{
    struct wire_message request = WIRE_MESSAGE(verb);

    wire_add(&request, HOLD_NAME, name);
    return holder_ask(&request, answer);
}

int holder_read(const char *path)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    int result = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (result >= 0 || errno != EACCES)
        return result < 0 ? -errno : result;
    result = holder_ask_name(HOLD_READ, path, &answer);
    return result < 0 ? result : take_fd(&answer.fds[0]);
}
