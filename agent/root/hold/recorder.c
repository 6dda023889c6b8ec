#include "agent/root/hold/recorder.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/hold/reach.h"

#include <fcntl.h>

#define PROGRAM PADDOCK_LIBEXEC_DIR "/paddock-hold"
#define NO_USER "there is no user " PADDOCK_INSPECT_USER "; run `paddock setup`"

/* Named after the base, because the recorder of an earlier one may not have left yet. */
struct address {
    char base[24], path[80];
};

static struct address find_address(uid_t uid, int base)
{
    struct address address;
    char path[48], about[256] = "";

    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", base);
    process_read(AT_FDCWD, path, about, sizeof(about));
    snprintf(address.base, sizeof(address.base), "%llu", process_field(about, "Pid", 10, 0));
    snprintf(address.path, sizeof(address.path), PADDOCK_STATE_DIR "/%u/inspect.%s", uid,
             address.base);
    return address;
}

static int start(const struct recorder_join *join, const struct address *address)
{
    CLEANUP(closep) int listening = -1, channel = -1;
    CLEANUP(freep) char *error = NULL;
    struct spawn_user user;

    if (spawn_find_user(PADDOCK_INSPECT_USER, &user, &error) < 0)
        return -ESRCH;
    if (access(PROGRAM, X_OK) < 0)
        return -errno;
    if ((listening = reach_listen(address->path)) < 0)
        return listening;
    channel = audit_open_channel(join->account, AUDIT_BIT(AUDIT_EXEC) | AUDIT_BIT(AUDIT_FILE));
    if (channel < 0)
        return channel;
    return spawn(&(struct spawn){
        .program = PROGRAM,
        SPAWN_ARGV(basename(PROGRAM), MODULE_RELEASE, TEXT_OF(user.uid), TEXT_OF(join->uid),
                   TEXT_OF(join->gid), join->account, address->base),
        .environment = (const char *const *)environ,
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL, listening, join->base, channel),
        .orphan = true,
    });
}

int recorder_tell(uid_t uid, int base, struct wire_message *message)
{
    CLEANUP(closep) int fd = reach_connect(find_address(uid, base).path);

    return fd < 0 ? fd : reach_send(fd, message);
}

int recorder_reach(const struct recorder_join *join)
{
    const struct address address = find_address(join->uid, join->base);
    int fd = reach_connect(address.path);

    if (reach_is_absent(fd) && (fd = start(join, &address)) == 0)
        fd = reach_connect(address.path);
    return fd;
}

static int open_with(const struct recorder_join *join, struct wire_message *first)
{
    CLEANUP(closep) int fd = recorder_reach(join);
    int result = fd < 0 ? fd : reach_send(fd, first);

    return result < 0 ? result : take_fd(&fd);
}

int recorder_open_questions(const struct recorder_join *join)
{
    return open_with(join, &WIRE_MESSAGE(RECORDER_QUESTIONS));
}

int recorder_connect(const struct recorder_join *join)
{
    CLEANUP(wire_clear) struct wire_message context = WIRE_MESSAGE(WIRE_JOIN);
    int fd;

    wire_add(&context, RECORDER_SESSION, join->session);
    wire_add(&context, RECORDER_POLICY, join->policy);
    wire_add_all(&context, RECORDER_DENIED, join->denied);
    wire_add_all(&context, RECORDER_SECRET, join->secrets);
    wire_add_bits(&context, RECORDER_HOST_MOUNTS, join->host_mounts);
    wire_add_number(&context, RECORDER_PROCESS, join->service);
    wire_add(&context, RECORDER_COMMAND_ID, join->command_id);
    wire_add(&context, RECORDER_PROBE, join->is_probe ? "" : NULL);
    if ((fd = open_with(join, &context)) == -ESRCH)
        audit_record(AUDIT_REFUSED, AUDIT_FIELDS({"ACCOUNT", join->account}, {"REASON", NO_USER}),
                     "%s: programs cannot be recorded, so none can start: " NO_USER, join->account);
    return fd;
}
