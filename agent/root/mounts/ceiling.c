#include "agent/root/mounts/ceiling.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/lib/trust_stores.h"

#include <sys/statvfs.h>

/* The staging folder and the daemon's socket stay where they are. */
static bool is_machinery(const char *path)
{
    return path_is_within(SANDBOX_FILES_DIR, path) || path_is_within(path, SANDBOX_FILES_DIR) ||
           path_is_within(path, PADDOCK_RUN_DIR) || path_is_within(path, "/proc");
}

/* Root's half of a login goes on in the view. Of a helper's files, it must find only the CAs. */
static bool allows_stand_in(const struct file_ceiling *ceiling,
                            const struct file_operation *operation)
{
    static const char *const roots_own[] = {"hosts", "resolv.conf", SSH_CONFIG, STAND_IN_SENDMAIL};
    unsigned grants = ceiling_grants(ceiling, operation->path);
    struct stat file;

    for (size_t i = 0; i < COUNT(roots_own); i++)
        if (streq(operation->source, roots_own[i]))
            return streq(basename(operation->path), roots_own[i]);
    for (size_t i = 0; i < COUNT(trust_stores); i++)
        if (streq(operation->path, trust_stores[i].path) &&
            streq(operation->source, basename(trust_stores[i].stand_in)))
            return true;
    if (!starts_with(operation->source, STORE_STAND_IN))
        return false;
    if (operation->flags & FILE_OWN)
        return path_is_temporary(operation->path);
    return (grants & (GRANT_MASK | GRANT_OWN_MASK)) ||
           ((grants & GRANT_READ) && lstat(operation->path, &file) == 0 &&
            file.st_uid == identity_assumed_uid());
}

/* Only the very file that an operation names is brought in. */
static bool is_open_socket(const struct file_ceiling *ceiling,
                           const struct file_operation *operation)
{
    struct stat file;

    return !(operations_flags_at(&ceiling->table, operation->path) & DENY_READ) &&
           lstat(operation->path, &file) == 0 && S_ISSOCK(file.st_mode) &&
           file.st_dev == operation->device && file.st_ino == operation->inode;
}

bool ceiling_allows(const struct file_ceiling *ceiling, const struct file_operation *operation)
{
    static const unsigned needed[OPERATION_NONE + 1] = {
        [OPERATION_WRITE] = GRANT_WRITE,       [OPERATION_SHOW] = GRANT_READ,
        [OPERATION_DEVICE] = GRANT_DEVICE,     [OPERATION_PRIVATE] = GRANT_HOME,
        [OPERATION_DATABASE] = GRANT_DATABASE, [OPERATION_SCREEN] = GRANT_READ,
        [OPERATION_ENTRY] = GRANT_READ,        [OPERATION_SOCKET] = GRANT_SOCKET,
    };
    enum operation_kind kind = operation->kind;

    if (kind == OPERATION_NAME)
        return true;
    if (is_machinery(operation->path))
        return false;
    if (kind == OPERATION_SUBSTITUTE)
        return allows_stand_in(ceiling, operation);
    if (kind == OPERATION_SOCKET && (ceiling->flags & CEILING_ALL_SOCKETS) &&
        is_open_socket(ceiling, operation))
        return true;
    if (!needed[kind])
        return true;
    if ((operation->flags & FILE_OWN) && kind <= OPERATION_SHOW)
        return kind == OPERATION_SHOW || path_is_temporary(operation->path);
    return !(operation->flags & FILE_OWN) &&
           (ceiling_grants(ceiling, operation->path) & needed[kind]);
}

unsigned ceiling_limit_terms(const struct file_ceiling *ceiling, unsigned flags)
{
    if (!(ceiling->flags & CEILING_NESTING))
        flags &= ~START_NESTING;
    if (!(ceiling->flags & CEILING_DEBUGGING))
        flags &= ~START_DEBUGGING;
    if (!(ceiling->flags & CEILING_ALL_SOCKETS))
        flags &= ~START_ALL_SOCKETS;
    return ceiling->flags & CEILING_NEW_SOCKETS ? flags : flags | START_BLOCK_UNIX;
}

bool ceiling_allows_sockets(const struct file_ceiling *ceiling, const char *path)
{
    return path_is_normal(path) &&
           (path_own_folder(path) ||
            (ceiling_grants(ceiling, path) & (GRANT_WRITE | GRANT_SOCKET | GRANT_HOME)));
}

static bool is_writable(int fd)
{
    struct statvfs status;

    return fd >= 0 && (fstatvfs(fd, &status) < 0 || !(status.f_flag & ST_RDONLY));
}

bool ceiling_is_writable_in(const struct job *job, const char *folder)
{
    CLEANUP(closep) int fd = identity_open_past_modes(job->root, folder, O_PATH);

    return is_writable(fd) && job_is_original(job, fd, folder, false);
}

bool ceiling_hides_within(const struct file_ceiling *ceiling, const char *path)
{
    OPERATIONS_EACH (entry, &ceiling->table)
        if (entry->kind == OPERATION_HIDE && path_is_within(entry->path, path))
            return true;
    return false;
}

static bool is_open(const struct job *job, const struct file_operation *entry, int target,
                    dev_t stand_ins)
{
    if (job_is_on(target, job->store_device) ||
        ((entry->flags & GRANT_MASK) && job_is_on(target, stand_ins)) ||
        (entry->kind != OPERATION_HIDE && !is_writable(target)))
        return false;
    /* The view may have the sandbox's own file under that name. */
    return !path_own_folder(entry->path) || job_is_original(job, target, entry->path, false);
}

/* Otherwise a rename of a folder above it would take a file out of its rule. */
static int pin(const struct file_ceiling *ceiling, const struct job *job, const char *folder)
{
    CLEANUP(freep) char *parent = path_parent(folder);
    int result = 0;

    if (!folder[1])
        return 0;
    if ((ceiling_grants(ceiling, parent) & GRANT_WRITE) && ceiling_is_writable_in(job, parent))
        result = job_carry_out(job, &(struct file_operation){OPERATION_PIN, .path = folder}, 0);
    return result < 0 ? result : pin(ceiling, job, parent);
}

int ceiling_enforce(const struct file_ceiling *ceiling, const struct job *job, char **error)
{
    CLEANUP(freep) char *pinned = NULL;
    struct stat files = {0};

    fstatat(job->stage->base_root, &SANDBOX_FILES_DIR[1], &files, 0);
    OPERATIONS_EACH (entry, &ceiling->table) {
        CLEANUP(freep) char *folder = path_parent(entry->path);
        CLEANUP(closep) int target = -1;
        struct stat status;
        int result;

        if (entry->kind == OPERATION_NONE)
            continue;
        result = target = identity_open_past_modes(job->root, entry->path, O_PATH);
        if (fstat(target, &status) == 0 && is_open(job, entry, target, files.st_dev)) {
            const struct file_operation operation = {entry->kind, 0, status.st_dev, status.st_ino,
                                                     .path = entry->path};

            result = job_carry_out(job, &operation, 0);
        }
        if (result >= 0 && (!pinned || !streq(pinned, folder))) {
            result = pin(ceiling, job, folder);
            free(pinned);
            pinned = take_ptr(&folder);
        }
        if (result < 0 && result != -ENOENT && result != -ENOTDIR && result != -ELOOP &&
            result != -EACCES)
            return text_fail(error, result, "cannot apply the file rule for %s: %m", entry->path);
    }
    return 0;
}
