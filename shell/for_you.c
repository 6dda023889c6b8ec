/* "Run for you": the daemon starts the command. The shell relays signals, terminal and status. */
#include "shell/descriptors.h"
#include "shell/relay.h"
#include "shell/shell.h"

static void send_descriptors(int daemon, bool inside)
{
    CLEANUP(wire_clear) struct wire_message start = WIRE_MESSAGE(WIRE_START);
    int inherited[WIRE_FDS_MAX];
    size_t count = descriptors_make_safe(inside, inherited, COUNT(inherited));
    int result;

    if (count > COUNT(inherited))
        outcome_refuse("a command can inherit at most %d descriptors, not %zu; close the others",
                       WIRE_FDS_MAX, count);
    for (size_t i = 0; i < count; i++) {
        bool terminal = inherited[i] <= STDERR_FILENO && isatty(inherited[i]);

        wire_add_number(&start, terminal ? WIRE_TERMINAL : WIRE_NUMBER, inherited[i]);
        if (!terminal)
            wire_add_fd(&start, inherited[i]);
    }
    /* A monitor that has given up has left its reason. */
    result = wire_send(daemon, &start);
    if (result < 0 && result != -EPIPE)
        outcome_refuse("cannot pass the descriptors on: %s", strerror(-result));
    descriptors_release(inherited, count);
}

_Noreturn void for_you_run(int daemon, const struct wire_message *answer)
{
    struct relay relay;

    relay_init(&relay, daemon);
    send_descriptors(daemon, wire_get(answer, WIRE_INSIDE) != NULL);
    relay_run(&relay);
}
