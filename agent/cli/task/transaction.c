#include "agent/cli/task/transaction.h"

#include "agent/cli/task/journal.h"
#include "agent/cli/task/stage.h"
#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"

#include <jansson.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/statvfs.h>

#define RESTORED "restored"

static int open_parent(const char *path)
{
    CLEANUP(freep) char *parent = path_parent(path);
    CLEANUP(closep) int root = open("/", O_PATH | O_CLOEXEC);

    return identity_open(root, parent, O_PATH | O_DIRECTORY);
}

static bool look_at(const char *path, struct stat *status)
{
    CLEANUP(closep) int parent = open_parent(path);

    return fstatat(parent, basename(path), status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A folder's time follows its entries, which have steps of their own. */
static struct sighting sighting_of(const struct stat *status)
{
    uintmax_t written = (uintmax_t)status->st_mtime * 1000000000 + status->st_mtim.tv_nsec;

    return (struct sighting){status->st_ino, S_ISDIR(status->st_mode) ? 0 : written};
}

static struct sighting sight(const char *path)
{
    struct stat status;

    return look_at(path, &status) ? sighting_of(&status) : (struct sighting){0};
}

static bool has_entries(const char *path)
{
    CLEANUP(closep) int parent = open_parent(path);
    CLEANUP(closedirp) DIR *folder = identity_list(parent, basename(path));

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            return true;
    return false;
}

static bool is_traded(const struct step *step)
{
    return sight(step->spare).inode != step->new.inode;
}

/* Its own opposite. Gives -ESTALE unless the real file is still what is `expected`. */
static int trade(const struct step *step, struct sighting expected)
{
    CLEANUP(closep) int here = open_parent(step->path), there = open_parent(step->spare);
    const char *name = basename(step->path), *spare = basename(step->spare);
    struct sighting found = sight(step->path);

    if (found.inode != expected.inode || found.written != expected.written ||
        has_entries(step->path))
        return -ESTALE;
    if (here < 0 || there < 0)
        return here < 0 ? here : there;
    if (found.inode == 0)
        return renameat2(there, spare, here, name, RENAME_NOREPLACE) < 0 ? -errno : 0;
    return renameat2(here, name, there, spare,
                     step->old.inode && step->new.inode ? RENAME_EXCHANGE : RENAME_NOREPLACE) < 0
               ? -errno
               : 0;
}

static int set_mode(const char *path, mode_t mode)
{
    CLEANUP(closep) int parent = open_parent(path);
    CLEANUP(closep) int folder = identity_open(parent, basename(path), O_PATH | O_DIRECTORY);

    return folder < 0 ? folder : chmod(identity_fd_path(folder).text, mode) < 0 ? -errno : 0;
}

/* Once for each file system that has a step. */
static int sync_all(const struct journal *journal)
{
    CLEANUP(list_clear) struct list devices = {0};
    const char *last = "";

    for (const struct step *step = journal->steps; step != journal->steps + journal->count;
         step++) {
        CLEANUP(freep) char *device = NULL;
        CLEANUP(closep) int parent = -1, folder = -1;
        struct stat status;

        if (!step->spare ||
            strncmp(last, step->spare, basename(step->spare) - step->spare + 1) == 0)
            continue;
        last = step->spare;
        parent = open_parent(step->spare);
        if (fstat(parent, &status) < 0 ||
            list_has(&devices, device = text_format("%ju", (uintmax_t)status.st_dev)) ||
            (folder = identity_open(parent, ".", O_RDONLY)) < 0)
            continue;
        if (syncfs(folder) < 0)
            return -errno;
        list_add(&devices, device);
    }
    return 0;
}

/* Removes the spares, and gives the folders their old modes or their new ones, innermost first. */
static int tidy(const struct journal *journal, bool has_gone_through, char **error)
{
    for (const struct step *step = journal->steps; step != journal->steps + journal->count;
         step++) {
        CLEANUP(closep) int folder = step->spare ? open_parent(step->spare) : -1;

        if (folder >= 0 && unlinkat(folder, basename(step->spare), 0) < 0 &&
            (errno != EISDIR || unlinkat(folder, basename(step->spare), AT_REMOVEDIR) < 0) &&
            errno != ENOENT)
            return text_fail(error, -errno, "cannot remove %s: %m", step->spare);
    }
    for (size_t i = journal->count; i-- > 0;) {
        const struct step *step = &journal->steps[i];
        unsigned mode = has_gone_through ? step->new_mode : step->old_mode;
        int result = !step->spare && mode != 0 ? set_mode(step->path, mode & 07777) : 0;

        if (result < 0 && result != -ENOENT && result != -ENOTDIR && result != -ELOOP)
            return text_fail(error, result, "cannot set the mode of %s: %m", step->path);
    }
    return sync_all(journal);
}

void transaction_read_restored(int notes, struct list *fingerprints)
{
    CLEANUP(closep) int fd = identity_open(notes, RESTORED, O_RDONLY);

    list_read(fingerprints, fd);
    list_sort(fingerprints);
}

static void note_restored(const struct journal *journal)
{
    CLEANUP(list_clear) struct list all = {0};
    struct stat status;

    transaction_read_restored(journal->notes, &all);
    for (const struct step *step = journal->steps; step != journal->steps + journal->count; step++)
        if (look_at(step->path, &status) && status.st_ino == step->old.inode &&
            sighting_of(&status).written == step->old.written)
            list_take(&all, changes_fingerprint(&status));
    journal_put(journal->notes, RESTORED, &all);
}

/* What somebody has changed since it was put there stays. */
static int undo(struct journal *journal, char **error)
{
    int result = journal->phase == PHASE_TRADING ? journal_set_phase(journal, PHASE_UNDOING) : 0;

    for (size_t i = journal->count; result == 0 && journal->phase == PHASE_UNDOING && i-- > 0;) {
        const struct step *step = &journal->steps[i];

        if (step->spare && is_traded(step) && (result = trade(step, step->new)) < 0 &&
            result != -ESTALE)
            return text_fail(error, result, "cannot put %s back: %m", step->path);
        result = 0;
    }
    /* From here on, a missing spare no longer means that its step was taken. */
    if (result < 0 || (result = sync_all(journal)) < 0 ||
        (result = journal_set_phase(journal, PHASE_STAGING)) < 0 ||
        (result = tidy(journal, false, error)) < 0)
        return result;
    note_restored(journal);
    transaction_close(journal->notes);
    return 0;
}

static int trade_all(struct journal *journal, char **error)
{
    int result;

    for (const struct step *step = journal->steps; step != journal->steps + journal->count; step++)
        if (step->spare && !is_traded(step) && (result = trade(step, step->old)) < 0)
            return text_fail(error, result, "cannot change %s: %s", step->path,
                             result == -ESTALE  ? "it has just changed outside the task"
                             : result == -EBUSY ? "the policy protects it"
                                                : strerror(-result));
    return (result = sync_all(journal)) < 0 ? result : journal_set_phase(journal, PHASE_TIDYING);
}

/* `failure` is what has gone wrong so far, or 0. Gives 1 if the change has gone through. */
static int conclude(struct journal *journal, int failure, char **error)
{
    CLEANUP(freep) char *first = NULL, *second = NULL;
    sigset_t all, before;
    int result;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (failure == 0 && journal->phase == PHASE_TRADING)
        failure = trade_all(journal, error);
    result =
        journal->phase == PHASE_TIDYING ? tidy(journal, true, &second) : undo(journal, &second);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (failure == 0 && result == 0)
        return journal->phase == PHASE_TIDYING;
    first = *error ? take_ptr(error) : copy_text(strerror(-(failure < 0 ? failure : result)));
    if (result == 0)
        return text_fail(error, failure, "%s; nothing was changed", first);
    return text_fail(error, result, "%s%s%s; the apply is half done, so mend that and run it again",
                     first, second ? "; " : "", second ? second : "");
}

int transaction_finish(int notes, struct transaction_result *what, char **error)
{
    CLEANUP(journal_done) struct journal journal = {notes};
    int result = journal_read(&journal);

    if (result < 0)
        return result == -ENOENT ? 0 : text_fail(error, result, "cannot read the journal: %m");
    *what = (struct transaction_result){journal.n_files, journal.is_partial};
    return conclude(&journal, 0, error);
}

void transaction_close(int notes)
{
    unlinkat(notes, TASK_JOURNAL, 0);
}

/* The nearest real folder above it that is not among those that go. The caller frees it. */
static char *find_holder(const char *path, const json_t *leaving, struct stat *status)
{
    char *holder = path_parent(path);

    while (holder[1] && (json_object_get(leaving, holder) || !look_at(holder, status) ||
                         !S_ISDIR(status->st_mode))) {
        CLEANUP(freep) char *below = holder;

        holder = path_parent(below);
    }
    return holder;
}

const char *transaction_objection(const struct changes *changes, const struct change *change)
{
    bool is_mode = S_ISDIR(change->old.st_mode) && S_ISDIR(change->new.st_mode);
    struct stat status = change->old;
    CLEANUP(freep)
    char *holder = is_mode ? copy_text(change->path) : find_holder(change->path, NULL, &status);
    CLEANUP(closep) int folder = identity_open(changes->root, holder, O_PATH);
    CLEANUP(closep) int file = identity_open(changes->root, change->path, O_PATH);
    struct statvfs system;

    if (fstatvfs(folder, &system) < 0 || (system.f_flag & ST_RDONLY) ||
        (!is_mode && mount_is_root(file)))
        return "the policy does not let the account write it";
    if (status.st_uid != getuid() && faccessat(folder, ".", W_OK, AT_EACCESS) < 0)
        return "the account cannot write to its folder";
    return NULL;
}

struct planning {
    struct journal *journal;
    json_t *leaving, *modes; /* the folders that go, and those that have a step for their mode */
    char *prefix;
};

static void planning_done(struct planning *planning)
{
    json_decref(planning->leaving);
    json_decref(planning->modes);
    free(planning->prefix);
}

/* A mode of 0 is that of a folder which is not there. */
static void plan_mode(struct planning *planning, const char *path, const struct stat *old,
                      mode_t new)
{
    if (json_object_get(planning->modes, path))
        return;
    json_object_set_new_nocheck(planning->modes, path, json_true());
    journal_add(planning->journal, (struct step){copy_text(path), .old = sighting_of(old),
                                                 .old_mode = old->st_mode, new});
}

static bool is_closed(const struct stat *folder)
{
    return S_ISDIR(folder->st_mode) && folder->st_uid == getuid() && (~folder->st_mode & S_IRWXU);
}

static void plan_change(struct planning *planning, const struct change *change)
{
    CLEANUP(freep) char *holder = NULL;
    struct stat status = {0};

    if (S_ISDIR(change->old.st_mode) && S_ISDIR(change->new.st_mode)) {
        plan_mode(planning, change->path, &change->old,
                  (change->new.st_mode & ~S_ISVTX) | (change->old.st_mode & S_ISVTX));
        return;
    }
    holder = find_holder(change->path, planning->leaving, &status);
    if (is_closed(&status))
        plan_mode(planning, holder, &status, status.st_mode);
    if (is_closed(&change->old))
        plan_mode(planning, change->path, &change->old, 0);
    if (S_ISDIR(change->new.st_mode) && (~change->new.st_mode &S_IRWXU))
        plan_mode(planning, change->path, &(struct stat){0}, change->new.st_mode);
    journal_add(planning->journal, (struct step){copy_text(change->path),
                                                 text_format("%s/%s%zu", holder, planning->prefix,
                                                             planning->journal->count),
                                                 sighting_of(&change->old)});
}

/* The steps with a spare are those of the changes that are no mode, in their order. */
static int stage_all(const struct changes *changes, struct journal *journal, char **error)
{
    json_auto_t *twins = json_object();
    struct step *step = journal->steps;
    int result;

    for (size_t i = 0; i < journal->count; i++)
        if (step[i].old_mode && (~step[i].old_mode & S_IRWXU) &&
            (result = set_mode(step[i].path, (step[i].old_mode & 07777) | S_IRWXU)) < 0)
            return text_fail(error, result, "cannot open up %s: %m", step[i].path);
    CHANGES_EACH (change, changes) {
        CLEANUP(freep) char *inode = text_format("%ju", (uintmax_t)change->new.st_ino);
        CLEANUP(closep) int folder = -1;

        if (change->is_dropped || (S_ISDIR(change->old.st_mode) && S_ISDIR(change->new.st_mode)))
            continue;
        while (!step->spare)
            step++;
        if (change->new.st_mode != 0) {
            folder = open_parent(step->spare);
            if ((result = stage_copy(changes, change, folder, basename(step->spare),
                                     json_string_value(json_object_get(twins, inode)))) < 0)
                return text_fail(error, result, "cannot copy %s: %m", change->path);
            step->new = sight(step->spare);
        }
        if (S_ISREG(change->new.st_mode) && change->new.st_nlink > 1)
            json_object_set_new(twins, inode, json_string_nocheck(step->spare));
        step++;
    }
    return 0;
}

int transaction_run(const struct changes *changes, int notes, const char *task,
                    struct transaction_result what, char **error)
{
    CLEANUP(journal_done) struct journal journal = {notes, 0, what.n_files, what.is_partial};
    CLEANUP(planning_done) struct planning planning = {&journal, json_object(), json_object()};
    unsigned random = 0;
    int result;

    /* No task may know these names in advance. */
    if (getrandom(&random, sizeof(random), 0) < 0)
        return text_fail(error, -errno, "cannot choose a name: %m");
    planning.prefix = text_format(".paddock-apply-%s-%08x-", task, random);
    CHANGES_EACH (change, changes)
        if (!change->is_dropped && S_ISDIR(change->old.st_mode) && change->new.st_mode == 0)
            json_object_set_new_nocheck(planning.leaving, change->path, json_true());
    CHANGES_EACH (change, changes)
        if (!change->is_dropped)
            plan_change(&planning, change);
    if ((result = journal_write(&journal, PHASE_STAGING)) < 0)
        return text_fail(error, result,
                         "cannot write the journal in " PADDOCK_TASKS_DIR
                         ": %m; nothing was changed");
    if ((result = stage_all(changes, &journal, error)) == 0 && (result = sync_all(&journal)) == 0)
        result = journal_write(&journal, PHASE_TRADING);
    result = conclude(&journal, result, error);
    return result < 0 ? result : 0;
}
