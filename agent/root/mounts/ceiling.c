#include "agent/root/mounts/ceiling.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"

#include <sys/statvfs.h>

static unsigned grants_at(const struct file_ceiling *ceiling, const char *path)
{
    return operations_flags_at(&ceiling->table, path, false);
}

/* The staging folder and the daemon's socket stay where they are. */
static bool is_machinery(const char *path)
{
    return path_is_within(SANDBOX_FILES_DIR, path) || path_is_within(path, SANDBOX_FILES_DIR) ||
           path_is_within(path, PADDOCK_RUN_DIR) || path_is_within(path, "/proc");
}

/* Root's half of a login goes on in the view, and must find no file there that the planner wrote.
 */
static bool allows_stand_in(const struct file_ceiling *ceiling,
                            const struct file_operation *operation)
{
    const struct file_operation *entry = operations_find(&ceiling->table, operation->path, false);

    if (!starts_with(operation->source, STORE_STAND_IN))
        return entry && entry->kind == OPERATION_NONE && streq(entry->source, operation->source);
    if (operation->flags & FILE_OWN)
        return path_is_temporary(operation->path);
    return grants_at(ceiling, operation->path) & (GRANT_MASK | GRANT_OWN_MASK);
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
    if (!needed[kind])
        return true;
    if ((operation->flags & FILE_OWN) && kind <= OPERATION_SHOW)
        return operations_flags_at(&ceiling->table, operation->path, true) & needed[kind];
    return !(operation->flags & FILE_OWN) && (grants_at(ceiling, operation->path) & needed[kind]);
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
            (grants_at(ceiling, path) & (GRANT_WRITE | GRANT_SOCKET | GRANT_HOME)));
}

bool ceiling_allows_reading(const struct file_ceiling *ceiling, const char *path, bool own)
{
    return operations_flags_at(&ceiling->table, path, own) & (GRANT_READ | GRANT_MASK);
}

bool ceiling_allows_writing(const struct file_ceiling *ceiling, const char *path, bool own)
{
    return operations_flags_at(&ceiling->table, path, own) & GRANT_WRITE;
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

static bool is_reachable(const struct view_terms *terms, const char *socket)
{
    for (size_t i = 0; i < terms->socket_paths.count; i++)
        if (path_is_within(socket, terms->socket_paths.items[i]))
            return true;
    return terms->socket_paths.count == 0;
}

static bool is_forced(const struct file_operation *entry, const struct view_terms *terms,
                      bool is_idle)
{
    return entry->kind != OPERATION_NONE && (is_idle || !(entry->flags & FORCE_IF_FRESH)) &&
           (!(entry->flags & FORCE_IF_REACHABLE) || is_reachable(terms, entry->path));
}

bool ceiling_hides_within(const struct file_ceiling *ceiling, const struct view_terms *terms,
                          const char *path)
{
    const struct operations *table = &ceiling->table;

    for (size_t i = operations_seek(table, path, false);
         i < table->count && starts_with(table->all[i].path, path); i++)
        if (table->all[i].kind == OPERATION_HIDE && path_is_within(table->all[i].path, path) &&
            is_forced(&table->all[i], terms, false))
            return true;
    return false;
}

/* Only where the account could make the name. */
static int reserve(const struct job *job, const struct reservations *reservations,
                   const struct file_operation *entry)
{
    CLEANUP(freep) char *parent = path_parent(entry->path);
    int result = 0;

    if (ceiling_is_writable_in(job, parent) && (result = stage_enter(job->stage->host)) == 0)
        result = reserve_change(reservations, job->stage->host_root, entry->path, false,
                                *entry->source, NULL);
    if (stage_enter(job->namespace) < 0)
        abort();
    return result < 0 && !reservation_is_needless(result)
               ? result
               : identity_open_past_modes(job->root, entry->path, O_PATH);
}

static bool is_open(const struct job *job, const struct file_operation *entry, int target,
                    dev_t stand_ins)
{
    if (job_is_on(target, job->store_device) ||
        ((entry->flags & GRANT_MASK) && job_is_on(target, stand_ins)) ||
        (entry->kind != OPERATION_HIDE && !is_writable(target)) ||
        (entry->kind == OPERATION_PIN && mount_is_root(target)))
        return false;
    return !(entry->flags & FORCE_IF_ORIGINAL) ||
           job_is_original(job, target, entry->path, entry->flags & FILE_OWN);
}

int ceiling_enforce(const struct file_ceiling *ceiling, const struct job *job,
                    const struct view_terms *terms, const struct reservations *reservations,
                    bool is_idle, char **error)
{
    struct stat files = {0};

    fstatat(job->stage->base_root, &SANDBOX_FILES_DIR[1], &files, 0);
    OPERATIONS_EACH (entry, &ceiling->table) {
        CLEANUP(closep) int target = -1;
        int result;

        if (!is_forced(entry, terms, is_idle))
            continue;
        result = target = identity_open_past_modes(job->root, entry->path, O_PATH);
        if (target == -ENOENT && *entry->source && !(entry->flags & FILE_OWN))
            result = target = reserve(job, reservations, entry);
        if (reservation_lacks_room(result) && (terms->flags & START_NO_NEW_FILES))
            continue;
        if (target >= 0 && is_open(job, entry, target, files.st_dev))
            result = job_carry_out(job, entry, 0);
        if (result < 0 && result != -ENOENT && result != -ENOTDIR && result != -ELOOP &&
            result != -EACCES)
            return text_fail(error, result, "cannot apply the file rule for %s: %s", entry->path,
                             strerror(-result));
    }
    return 0;
}
