#include "agent/root/hold/verbs.h"

#include "agent/lib/process.h"

#include <err.h>

#define REQUEST_MAX (4 << 20)

static int serve_one(int channel, const struct verb *verb)
{
    CLEANUP(wire_clear) struct wire_message request = {0}, answer = {0};
    int result = wire_receive(channel, &request, REQUEST_MAX);

    if (result < 0)
        return result;
    while (verb->serve && verb->type != request.header.type)
        verb++;
    result = verb->serve ? verb->serve(&request, &answer) : -EOPNOTSUPP;
    if (result < 0)
        wire_clear(&answer);
    wire_set_result(&answer, result, NULL);
    return wire_send(channel, &answer);
}

void verbs_serve(const struct holder *holder, struct spawn helper)
{
    int channel = spawn_channel(&helper.fds[HOLD_FD]);
    pid_t child;

    helper.environment = (const char *const *)environ;
    if (channel < 0 || (child = spawn(&helper)) < 0)
        errx(EXIT_FAILURE, "cannot start %s", helper.program);
    process_close_others(STDERR_FILENO + 1, (int[]){channel, holder->kept_fd}, 2);
    if (process_limit_capabilities(holder->capabilities) < 0 || confine_self(holder->rules) < 0)
        errx(EXIT_FAILURE, "cannot confine itself");
    while (serve_one(channel, holder->verbs) == 0)
        continue;
    close(channel);
    /* Not exit(), whose handlers may need calls that the filter refuses. */
    _exit(spawn_wait(child) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int verbs_open_process(const struct wire_message *request)
{
    int fd = process_open(wire_number(wire_get(request, HOLD_PROCESS)));

    return fd < 0 ? -errno : fd;
}

void verbs_lend(struct wire_message *answer, int process, const char *name, int flags)
{
    int fd = openat(process, name, flags | O_CLOEXEC);

    if (fd >= 0) {
        answer->fds[answer->n_fds++] = fd;
        wire_add(answer, HOLD_NAME, name);
    }
}
