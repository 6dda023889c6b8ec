#include "agent/lib/call.h"

#include <sys/socket.h>

int call_daemon(struct wire_message *request, struct wire_message *answer, call_notice_fn *notice,
                void *data)
{
    return call_over(call_reach_daemon(CALL_PATIENCE_SECONDS), request, answer, notice, data);
}

int call_socket(const char *path, struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int result = call_connect(fd, path, CALL_PATIENCE_SECONDS);

    return call_over(result < 0 ? result : take_fd(&fd), request, answer, NULL, NULL);
}
