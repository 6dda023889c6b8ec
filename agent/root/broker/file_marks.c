#include "agent/root/broker/file_marks.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/path.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/hold/file_group.h"
#include "agent/root/hold/file_reader.h"
#include "agent/root/hold/reach.h"
#include "agent/root/hold/recorder.h"
#include "agent/root/mounts/mount.h"

#include <sys/fanotify.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#define STREAM_BYTES (4 << 20) /* of changes that wait for the recorder */
#define AT_REST SIZE_MAX

/* Once for a path that cannot be watched. With no path, a reader has ended. */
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
    int opened;

    identity_restore(&before);
    if (!matters)
        return -ENOENT;
    opened = open(identity_fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return opened < 0 ? -errno : opened;
}

/* The first half of the id is enough, and on btrfs the second is the subvolume's. */
static void mark(struct broker *broker, int group, const char *path, struct wire_message *watch)
{
    const struct mount_table *mounts = &broker->sandbox->views->follower.host;
    CLEANUP(closep) int fd = open_root(broker, path);
    int result = fd < 0 ? fd : file_group_add(group, fd, mounts), id = mount_id(fd);
    struct statfs system;

    if (result < 0 && result != -ENOENT)
        record_loss(broker, path, result);
    MOUNT_TABLE_EACH (entry, mounts)
        if (result == 0 && entry->id == id && fstatfs(fd, &system) == 0)
            wire_add_format(watch, RECORDER_POINT, "%d %s", system.f_fsid.__val[0], entry->point);
}

static void mark_all(struct broker *broker, int group, struct wire_message *watch)
{
    const struct list *roots = &broker->sandbox->views->writable;

    for (size_t i = 0; i < roots->count; i++) {
        wire_add(watch, RECORDER_ROOT, roots->items[i]);
        mark(broker, group, roots->items[i], watch);
        MOUNT_TABLE_EACH (entry, &broker->sandbox->views->follower.host)
            if (path_is_within(entry->point, roots->items[i]) && !streq(entry->type, "autofs"))
                mark(broker, group, entry->point, watch);
    }
}

static int on_retry(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;

    broker->sandbox->marks.retry = sd_event_source_disable_unref(source);
    if (sandbox_is_ready(broker))
        file_marks_follow(broker);
    return 0;
}

/* The pause is for one that cannot start. */
static int on_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;
    struct file_marks *marks = &broker->sandbox->marks;

    record_loss(broker, NULL, 0);
    *(source == marks->reader ? &marks->reader : &marks->recorder) = NULL;
    sd_event_source_disable_unref(source);
    return marks->retry
               ? 0
               : loop_set_timer(broker->event, &marks->retry, SECOND / 2, on_retry, broker);
}

static void tell_recorder(const struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message watch = WIRE_MESSAGE(RECORDER_WATCH);

    if (broker->sandbox->marks.group >= 0)
        wire_add_fd(&watch, broker->sandbox->marks.stream);
    recorder_tell(broker->uid, broker->sandbox->base->pidfd, &watch);
}

static void close_watch(struct file_marks *marks)
{
    if (marks->group >= 0)
        closep(&marks->stream);
    closep(&marks->group);
}

static int open_watch(struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message watch = WIRE_MESSAGE(RECORDER_WATCH);
    CLEANUP(file_reader_done) struct file_reader reader = {-1, -1, -1};
    struct file_marks *marks = &broker->sandbox->marks;
    int result = file_reader_reach(marks->group, &reader), ends[2];

    if (result < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return result < 0 ? result : -errno;
    close_watch(marks);
    marks->group = take_fd(&reader.group);
    marks->stream = ends[0];
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUFFORCE, &(int){STREAM_BYTES}, sizeof(int));
    wire_add_fd(&watch, ends[1]);
    close(ends[1]);
    watch.header.account = broker->uid;
    mark_all(broker, marks->group, &watch);
    wire_add_bits(&watch, RECORDER_SINCE, clock_now(CLOCK_REALTIME));
    loop_watch(broker->event, &marks->reader, take_fd(&reader.holder), EPOLLIN, on_end, broker);
    tell_recorder(broker);
    result = reach_send(reader.connection, &watch);
    /* The reader has muted what was outside every root, and the command does not wait for it. */
    fanotify_mark(marks->group, FAN_MARK_FLUSH, 0, AT_FDCWD, NULL);
    return result;
}

void file_marks_follow(struct broker *broker)
{
    struct sandbox *sandbox = broker->sandbox;
    struct file_marks *marks = &sandbox->marks;
    size_t version = 1 + sandbox->views->writable.count + sandbox->views->follower.version;
    int result;

    if (broker->task || !(broker->policy.flags & CEILING_AUDIT_EXEC) ||
        (broker->policy.flags & CEILING_NO_FILE_RECORDS)) {
        file_marks_rest(broker);
        return;
    }
    if (!marks->recorder) {
        const struct recorder_join join = {broker->uid, broker->identity.gid, identity_name(broker),
                                           .base = sandbox->base->pidfd};

        loop_watch(broker->event, &marks->recorder, recorder_reach(&join), EPOLLIN, on_end, broker);
        if (marks->group >= 0)
            tell_recorder(broker);
    }
    if (marks->reader && marks->version == version)
        return;
    if ((result = open_watch(broker)) < 0)
        record_loss(broker, "/", result);
    marks->version = result < 0 ? 0 : version;
}

static void stop_watching(struct file_marks *marks)
{
    marks->recorder = sd_event_source_disable_unref(marks->recorder);
    marks->reader = sd_event_source_disable_unref(marks->reader);
    marks->retry = sd_event_source_disable_unref(marks->retry);
    close_watch(marks);
}

/* The recorder may have its watch from an earlier broker. */
void file_marks_rest(struct broker *broker)
{
    struct file_marks *marks = &broker->sandbox->marks;

    stop_watching(marks);
    if (marks->version != AT_REST)
        tell_recorder(broker);
    marks->version = AT_REST;
}

void file_marks_done(struct file_marks *marks)
{
    stop_watching(marks);
    list_clear(&marks->failed);
}
