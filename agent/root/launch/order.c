#include "agent/root/launch/order.h"

int order_receive(struct order *order)
{
    const struct wire_message *command = &order->command;
    struct launch *launch = &order->launch;
    socklen_t size = sizeof(order->peer);
    int result = wire_receive(ORDER_CHANNEL_FD, &order->command, WIRE_LENGTH_MAX);

    if (result < 0 || command->n_fds != ORDER_FDS)
        return result < 0 ? result : -EBADMSG;
    *launch = (struct launch){
        .client = command->fds[ORDER_CLIENT],
        .process = command->fds[ORDER_PROCESS],
        .join = wire_get(command, WIRE_UNSANDBOXED) ? NULL : &order->join,
        .program = wire_get(command, WIRE_PROGRAM),
        .argv = wire_get_all(command, WIRE_ARGUMENT),
        .environment = wire_get_all(command, WIRE_VARIABLE),
        .directory = wire_get(command, WIRE_DIRECTORY),
        .moved = wire_get(command, WIRE_FROM_HOME) != NULL,
    };
    if (!launch->argv || !launch->environment ||
        getsockopt(launch->client, SOL_SOCKET, SO_PEERCRED, &order->peer, &size) < 0)
        return -errno;
    return launch->join ? wire_receive(ORDER_CHANNEL_FD, launch->join, WIRE_LENGTH_MAX) : 0;
}

void order_done(struct order *order)
{
    free((void *)order->launch.argv);
    free((void *)order->launch.environment);
    wire_clear(&order->command);
    wire_clear(&order->join);
}
