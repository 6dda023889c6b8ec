/* TEMPORARY: stands in until paddock-log exists. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/environment.h"
#include "agent/lib/message.h"
#include "agent/lib/spawn.h"

int audit_channel_fd = -1;

static int relay(void *data)
{
    for (;;) {
        CLEANUP(wire_clear) struct wire_message message = {0};
        struct audit_field fields[24] = {{0}};
        size_t count = 0;

        if (wire_receive(3, &message, WIRE_LENGTH_MAX) < 0)
            _exit(0);
        for (const char *name = wire_get(&message, 'E'); name && count < 23; count++) {
            fields[count] = (struct audit_field){name, wire_next(&message, 'E', name)};
            name = wire_next(&message, 'E', fields[count].value);
        }
        wire_send_number(3, WIRE_DONE,
                         -audit_record(message.header.type, fields, "%s", wire_get(&message, 'T')));
    }
}

int audit_open_channel(const char *account, uint64_t events)
{
    CLEANUP(closep) int far = -1;
    int near = spawn_channel(&far);

    spawn(&(struct spawn){SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL, far), .orphan = true,
                          .call = relay});
    return near;
}

void audit_use_channel(int fd)
{
    audit_channel_fd = fd;
}
