#include "agent/root/hold/file_marks.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/path.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/hold/file_group.h"
#include "agent/root/hold/recorder.h"
#include "agent/root/mounts/mount.h"

/* Once for a path that cannot be watched. With no path, it is the recorder that has failed. */
static void record_loss(struct broker *broker, const char *path, int error)
{
    struct list *failed = &broker->sandbox->marks.failed;
    CLEANUP(freep)
    char *reason = path ? text_format("fanotify cannot watch it: %s", strerror(-error))
                        : copy_text("the recorder ended, with up to two seconds of changes");

    if ((!path || !list_has(failed, path)) &&
        audit_record(AUDIT_FILE,
                     AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"PATH", path},
                                  {"ACTION", "lost"}, {"REASON", reason}),
                     "%s: changes in %s are not recorded: %s", identity_name(broker),
                     path ? path : "its folders", reason) == 0 &&
        path)
        list_add(failed, path);
}

/* Gives -ENOENT for what the account cannot change, such as the records that services keep. */
static int open_root(const struct broker *broker, const char *root)
{
    struct identity before = identity_assume(&broker->identity);
    CLEANUP(closep) int fd = identity_open(broker->sandbox->views->stage.host_root, root, O_PATH);
    struct stat status;
    bool matters =
        fd >= 0 && fstat(fd, &status) == 0 &&
        (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
        (status.st_uid == broker->uid ||
         faccessat(fd, "", S_ISDIR(status.st_mode) ? X_OK : W_OK, AT_EACCESS | AT_EMPTY_PATH) == 0);
    char link[32];
    int opened;

    identity_restore(&before);
    if (!matters)
        return -ENOENT;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    opened = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return opened < 0 ? -errno : opened;
}

/* A root's folder goes into the message too, unless that has one on the same mount. */
static void mark(struct broker *broker, const struct mount_table *mounts, char tag,
                 const char *path, struct wire_message *watch)
{
    CLEANUP(closep) int fd = open_root(broker, path);
    int result = fd >= 0 && watch->n_fds == WIRE_FDS_MAX ? -EMFILE : fd;

    for (size_t i = 1; fd >= 0 && i < watch->n_fds; i++)
        result = mount_id(watch->fds[i]) == mount_id(fd) ? -ENOENT : result;
    if (result >= 0)
        result = file_group_add(broker->sandbox->marks.group, fd, mounts);
    if (result < 0 && result != -ENOENT)
        record_loss(broker, path, result);
    if (result == 0 && tag == RECORDER_ROOT)
        wire_add_fd(watch, fd);
    wire_add(watch, tag, result == 0 || tag == RECORDER_ROOT ? path : NULL);
}

static int on_retry(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;

    broker->sandbox->marks.recorder = sd_event_source_disable_unref(source);
    broker->sandbox->marks.version = 0;
    if (sandbox_is_ready(broker))
        file_marks_follow(broker);
    return 0;
}

/* Events wait in the group for the next one. The pause is for a recorder that cannot start. */
static int on_recorder_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    record_loss(broker, NULL, 0);
    broker->sandbox->marks.recorder = sd_event_source_disable_unref(source);
    return broker_set_timer(broker, &broker->sandbox->marks.recorder, SECOND / 2, on_retry, broker);
}

static void keep_recorder(struct broker *broker, sd_event_source **source, int base)
{
    const struct recorder_join join = {broker->uid, broker->identity.gid, identity_name(broker),
                                       .base = base};
    int fd = recorder_reach(&join);

    if (fd >= 0 &&
        sd_event_add_io(broker->event, source, fd, EPOLLIN, on_recorder_end, broker) >= 0)
        sd_event_source_set_io_fd_own(*source, true);
    else
        closep(&fd);
}

void file_marks_follow(struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message watch = WIRE_MESSAGE(RECORDER_WATCH);
    struct sandbox *sandbox = broker->sandbox;
    const struct list *roots = &sandbox->views->writable;
    const struct follower *follower = &sandbox->views->follower;
    struct file_marks *marks = &sandbox->marks;

    if (!(broker->policy.flags & CEILING_AUDIT_EXEC) ||
        (broker->policy.flags & CEILING_NO_FILE_RECORDS)) {
        file_marks_rest(broker);
        return;
    }
    if (!marks->recorder)
        keep_recorder(broker, &marks->recorder, sandbox->base->pidfd);
    if (marks->version == roots->count + follower->version)
        return;
    if (marks->group < 0 && (marks->group = file_group_open(broker->uid)) < 0) {
        record_loss(broker, "/", marks->group);
        return;
    }
    wire_add_fd(&watch, marks->group);
    for (size_t i = 0; i < roots->count; i++) {
        mark(broker, &follower->host, RECORDER_ROOT, roots->items[i], &watch);
        MOUNT_TABLE_EACH (entry, &follower->host)
            if (path_is_within(entry->point, roots->items[i]) && !streq(entry->type, "autofs"))
                mark(broker, &follower->host, RECORDER_POINT, entry->point, &watch);
    }
    if (recorder_ask(broker->uid, sandbox->base->pidfd, &watch, NULL) == 0)
        marks->version = roots->count + follower->version;
}

void file_marks_rest(struct broker *broker)
{
    struct file_marks *marks = &broker->sandbox->marks;

    marks->recorder = sd_event_source_disable_unref(marks->recorder);
    if (marks->group < 0)
        return;
    closep(&marks->group);
    marks->version = 0;
    recorder_ask(broker->uid, broker->sandbox->base->pidfd, &WIRE_MESSAGE(RECORDER_WATCH), NULL);
}

void file_marks_done(struct file_marks *marks)
{
    closep(&marks->group);
    sd_event_source_disable_unref(marks->recorder);
    list_clear(&marks->failed);
}
