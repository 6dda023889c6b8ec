/*
 * paddock-handles: the holder of paddock-files. fanotify names a folder by a handle, which only
 * root can open. The helper gets names and times from here, and never a descriptor of a file.
 */
#include "agent/lib/identity.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/root/hold/file_group.h"
#include "agent/root/hold/verbs.h"

#include <err.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/fanotify.h>
#include <sys/stat.h>

#define MARK_IGNORE 0x400 /* Linux 6.0 */

static int open_folder(const struct wire_message *request, const char *point)
{
    CLEANUP(closep) int mount = point ? identity_open(AT_FDCWD, point, O_RDONLY | O_DIRECTORY) : -1;
    _Alignas(struct file_handle) unsigned char bytes[sizeof(struct file_handle) + MAX_HANDLE_SZ] = {
        0};
    const char *hex = wire_get(request, HOLD_HANDLE);

    for (size_t i = 0; hex && hex[0] && hex[1] && i < sizeof(bytes); i++, hex += 2)
        bytes[i] = strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return mount < 0 ? -1 : open_by_handle_at(mount, (void *)bytes, O_PATH | O_CLOEXEC);
}

static int serve_folder(const struct wire_message *request, struct wire_message *answer)
{
    WIRE_EACH (point, request, HOLD_POINT) {
        CLEANUP(closep) int folder = open_folder(request, point);
        char path[PATH_MAX] = "";
        struct stat status;

        if (fstat(folder, &status) == 0 && status.st_nlink > 0 &&
            readlink(identity_fd_path(folder).text, path, sizeof(path) - 1) > 0)
            wire_add(answer, HOLD_NAME, path);
    }
    return 0;
}

static int serve_mute(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closep) int folder = open_folder(request, wire_get(request, HOLD_POINT));
    const char *name = wire_get(request, HOLD_NAME);
    unsigned flags = FAN_MARK_ADD | FAN_MARK_DONT_FOLLOW | FAN_MARK_IGNORED_SURV_MODIFY |
                     (name ? FAN_MARK_IGNORED_MASK : MARK_IGNORE);
    uint64_t events = name ? FAN_MODIFY : FILE_EVENTS | FAN_EVENT_ON_CHILD;

    return fanotify_mark(RECORDER_GROUP_FD, flags, events, folder, name ? name : ".") < 0 ? -errno
                                                                                          : 0;
}

static uint64_t microseconds(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec / 1000;
}

/* Follows no link, which could lead to a mount that stalls every account's records. */
static int serve_examine(const struct wire_message *request, struct wire_message *answer)
{
    const char *path = wire_get(request, HOLD_NAME);
    CLEANUP(closep) int fd = path ? identity_open(AT_FDCWD, path, O_PATH) : -1;
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -ENOENT;
    wire_add_bits(answer, HOLD_MODE, status.st_mode);
    wire_add_bits(answer, HOLD_WRITTEN, microseconds(status.st_mtim));
    wire_add_bits(answer, HOLD_CHANGED, microseconds(status.st_ctim));
    return 0;
}

/* For a host whose /proc has hidepid. */
static int serve_open(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closep) int process = verbs_open_process(request);

    verbs_lend(answer, process, "status", O_RDONLY);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct verb verbs[] = {
        {HOLD_OPEN, serve_open},
        {HOLD_FOLDER, serve_folder},
        {HOLD_MUTE, serve_mute},
        {HOLD_EXAMINE, serve_examine},
        {0},
    };
    static const struct confine_rule rules[] = {
        CONFINE_READS_AND_SENDS,
        {"open_by_handle_at", {{2, SCMP_CMP_MASKED_EQ, O_PATH, O_PATH}}},
        {"openat2"},
        {"fanotify_mark"},
        {"wait4"},
        {0},
    };
    struct spawn_user user;
    char *error;

    if (spawn_find_user(PADDOCK_FILES_USER, &user, &error) < 0)
        errx(EXIT_FAILURE, "%s", error);
    verbs_serve(
        &(struct holder){verbs, 1U << CAP_SYS_PTRACE | 1U << CAP_DAC_READ_SEARCH, rules,
                         RECORDER_GROUP_FD},
        (struct spawn){
            .program = PADDOCK_LIBEXEC_DIR "/paddock-files",
            SPAWN_ARGV("paddock-files", argv[1]),
            SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, RECORDER_SOCKET_FD, RECORDER_GROUP_FD),
            .user = &user,
        });
}
