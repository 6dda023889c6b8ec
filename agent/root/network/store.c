#include "agent/root/network/store.h"

#include "agent/lib/plan_protocol.h"
#include "agent/lib/replace.h"
#include "agent/root/network/state.h"

#include <fcntl.h>

/* In place, because views have this very file mounted. Its owner could hold a lease on it. */
static int rewrite(const struct egress *egress, const char *name, const char *data, size_t size,
                   bool is_accounts)
{
    CLEANUP(closep)
    int fd =
        openat(egress->files_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
               is_accounts ? 0600 : 0644);
    ssize_t written = fd < 0 ? -1 : write(fd, data, size);

    if (written != (ssize_t)size)
        return written < 0 ? -errno : -ENOSPC;
    return ftruncate(fd, written) < 0 || (is_accounts && fchown(fd, egress->uid, -1) < 0) ? -errno
                                                                                          : 0;
}

static int rewrite_from_hex(const struct egress *egress, const char *name, const char *hex)
{
    size_t size = strlen(hex) / 2;
    CLEANUP(freep) char *bytes = allocate(size, 1);

    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return rewrite(egress, name, bytes, size, false);
}

static int rewrite_stand_in(struct egress *egress, const char *name, const char *text)
{
    if (!list_has(&egress->stand_ins, name)) {
        if (egress->stand_ins.count >= STORE_STAND_INS_MAX)
            return -EDQUOT;
        list_add(&egress->stand_ins, name);
    }
    return rewrite(egress, name, text, strnlen(text, STORE_STAND_IN_SIZE_MAX), true);
}

int store_serve(struct egress *egress, const struct wire_message *request,
                struct wire_message *answer)
{
    const char *name = wire_get(request, FIELD_PATH), *text = wire_get(request, WIRE_TEXT);
    const char *hex = wire_get(request, FIELD_BYTES);
    bool is_kept = name && (streq(name, STORE_AUTHORITY) || streq(name, STORE_SECRETS));
    CLEANUP(closep) int fd = -EBADMSG;

    if (request->header.type == ASK_LOAD)
        return is_kept ? wire_give_fd(answer, state_open_newer(egress->state_fd, name, -1))
                       : -EBADMSG;
    if (is_kept && text) {
        fd = state_write(egress->state_fd, name, text);
    } else if (name && hex && streq(name, STORE_JAVA)) {
        return rewrite_from_hex(egress, name, hex);
    } else if (name && text && (streq(name, STORE_BUNDLE) || streq(name, STORE_ANCHORS))) {
        return rewrite(egress, name, text, strlen(text), false);
    } else if (name && text &&
               (streq(name, STORE_ADDITIONS) || streq(name, STORE_GIT) ||
                streq(name, STORE_GIT_LAST) || streq(name, STORE_GIT_ATTRIBUTES) ||
                streq(name, STORE_GIT_IGNORE) || streq(name, STORE_PROGRAM_RULES))) {
        return replace_file(egress->files_fd, name, 0644, text);
    } else if (name && text && starts_with(name, STORE_STAND_IN) && !strchr(name, '/')) {
        return rewrite_stand_in(egress, name, text);
    }
    return fd < 0 ? fd : 0;
}
