#include "agent/root/broker/file_marks.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/broker/recorder.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/mounts/mount.h"

#include <sys/fanotify.h>

#define EVENTS (FAN_CREATE | FAN_CLOSE_WRITE | FAN_DELETE | FAN_MOVE | FAN_ONDIR)

static void record_failure(struct broker *broker, const char *root, int error)
{
    struct list *failed = &broker->sandbox->marks.failed;
    CLEANUP(freep)
    char *reason = text_format("fanotify cannot watch this file system: %s", strerror(-error));

    if (!list_has(failed, root) &&
        audit_record(AUDIT_FILE,
                     AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"PATH", root},
                                  {"ACTION", "lost"}, {"REASON", reason}),
                     "%s: changes in %s are not recorded: %s", identity_name(broker), root,
                     reason) == 0)
        list_add(failed, root);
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
        faccessat(fd, "", S_ISDIR(status.st_mode) ? X_OK : W_OK, AT_EACCESS | AT_EMPTY_PATH) == 0;
    char link[32];
    int opened;

    identity_restore(&before);
    if (!matters)
        return -ENOENT;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    opened = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return opened < 0 ? -errno : opened;
}

/* Adds the root's folder to the message, unless that has one on the same mount. */
static int mark(const struct broker *broker, const char *root, struct wire_message *watch)
{
    CLEANUP(closep) int fd = open_root(broker, root);

    for (size_t i = 1; fd >= 0 && i < watch->n_fds; i++)
        if (mount_id(watch->fds[i]) == mount_id(fd))
            return 0;
    if (fd < 0 || watch->n_fds == WIRE_FDS_MAX)
        return fd == -ENOENT ? 0 : fd < 0 ? fd : -EMFILE;
    if (fanotify_mark(broker->sandbox->marks.group, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, EVENTS, fd,
                      NULL) < 0)
        return -errno;
    wire_add_fd(watch, fd);
    return 0;
}

void file_marks_follow(struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message watch = WIRE_MESSAGE(RECORDER_WATCH);
    struct sandbox *sandbox = broker->sandbox;
    const struct list *roots = &sandbox->views->writable;
    struct file_marks *marks = &sandbox->marks;

    if (!(broker->policy.flags & CEILING_AUDIT_EXEC) ||
        (broker->policy.flags & CEILING_NO_FILE_RECORDS)) {
        file_marks_rest(broker);
        return;
    }
    if (marks->n_roots == roots->count)
        return;
    if (marks->group < 0 &&
        (marks->group =
             fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME, O_RDONLY)) < 0) {
        record_failure(broker, "/", -errno);
        return;
    }
    wire_add_fd(&watch, marks->group);
    for (size_t i = 0; i < roots->count; i++) {
        int result = mark(broker, roots->items[i], &watch);

        if (result < 0)
            record_failure(broker, roots->items[i], result);
        wire_add(&watch, RECORDER_ROOT, roots->items[i]);
    }
    if (recorder_ask(broker->uid, sandbox->base->pidfd, &watch, NULL) == 0)
        marks->n_roots = roots->count;
}

void file_marks_rest(struct broker *broker)
{
    struct file_marks *marks = &broker->sandbox->marks;

    if (marks->group < 0)
        return;
    closep(&marks->group);
    marks->n_roots = 0;
    recorder_ask(broker->uid, broker->sandbox->base->pidfd, &WIRE_MESSAGE(RECORDER_WATCH), NULL);
}

void file_marks_done(struct file_marks *marks)
{
    closep(&marks->group);
    list_clear(&marks->failed);
}
