#include "agent/inspect/file_folds.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"

#include <sys/param.h>

#define NAMED_PER_FOLDER 32

/* Each list has a slash before and after every word. */
static const char tools_folders[] =
    "/.git/.cache/.npm/.m2/.gradle/.cargo/.venv/.tox/.next/node_modules/__pycache__/CMakeFiles/";
static const char output_folders[] = "/build/dist/out/target/obj/vendor/venv/coverage/";
static const char output_endings[] = "/o/d/a/so/lo/obj/pyc/class/rlib/tmp/";

static bool is_listed(const char *list, const char *word, size_t length)
{
    for (const char *at = list; (at = memmem(at + 1, strlen(at + 1), word, length));)
        if (at[-1] == '/' && at[length] == '/')
            return true;
    return false;
}

static bool is_output(const char *path)
{
    const char *dot = strrchr(basename(path), '.');

    return dot && dot[1] && is_listed(output_endings, dot + 1, strlen(dot + 1));
}

/* The length of the path up to its first folder of that list from the root's own name on, or 0. */
static size_t find_folder(const struct change *change, const char *list)
{
    const char *path = change->path, *name = memrchr(path, '/', change->root_length);

    for (name = name ? name : path; *name; name += strcspn(name + 1, "/") + 1) {
        size_t length = strcspn(name + 1, "/");

        if (length > 0 && (name[1 + length] || change->is_folder) &&
            is_listed(list, name + 1, length))
            return name + 1 + length - path;
    }
    return 0;
}

static void remember(struct folds *folds, const struct change *change)
{
    struct made *slot = &folds->folders[folds->n_folders++ % FOLDS_RECENT];

    free(slot->path);
    *slot = (struct made){change->owner->process, copy_text(change->path)};
}

/* The latest folder that this process made, at or above the path. */
static const struct made *recall(const struct folds *folds, const struct change *change)
{
    size_t count = folds->n_folders;

    for (size_t i = count; i-- > count - MIN(count, FOLDS_RECENT);) {
        const struct made *made = &folds->folders[i % FOLDS_RECENT];

        if (made->process == change->owner->process && made->path &&
            path_is_within(change->path, made->path))
            return made;
    }
    return NULL;
}

static size_t count_neighbours(const struct folds *folds, enum change_kind kind,
                               const struct change *change, size_t parent)
{
    size_t count = 0;

    for (const struct fold *fold = folds->pending; fold < folds->pending + folds->count; fold++)
        count += fold->kind == kind && strncmp(fold->path, change->path, parent + 1) == 0 &&
                 streq(fold->owner.session, change->owner->session);
    return count;
}

/* How much of the path names the change. */
static size_t find_key(struct folds *folds, const struct change *change, enum change_kind kind)
{
    const char *path = change->path;
    size_t whole = strlen(path), parent = basename(path) - path - 1, length;
    bool is_edit =
        (change->kind == CHANGE_WRITE || change->kind == CHANGE_RENAME) && !change->is_folder;
    const struct made *folder;

    if (strstr(path, "/.git/hooks/") || (whole > 12 && streq(path + whole - 12, "/.git/config")))
        return is_edit || !recall(folds, change) ? whole : find_folder(change, tools_folders);
    if ((length = find_folder(change, tools_folders)) > 0)
        return length;
    if (is_edit && !is_output(path))
        return whole;
    if ((folder = recall(folds, change)))
        return strlen(folder->path);
    if ((length = find_folder(change, output_folders)) > 0)
        return length;
    return is_output(path) || count_neighbours(folds, kind, change, parent) >= NAMED_PER_FOLDER
               ? parent
               : whole;
}

/* A deleted folder stands for all that was deleted in it. */
static uint64_t absorb(struct folds *folds, const struct change *change)
{
    uint64_t count = 0;
    size_t kept = 0;

    for (struct fold *fold = folds->pending; fold < folds->pending + folds->count; fold++) {
        if (fold->kind == CHANGE_DELETE && fold->key >= strlen(change->path) &&
            path_is_within(fold->path, change->path) &&
            streq(fold->owner.session, change->owner->session)) {
            count += fold->count;
            free(fold->path);
        } else {
            folds->pending[kept++] = *fold;
        }
    }
    folds->count = kept;
    return count;
}

/* A folder's fold takes in every process of the session. */
static void count_in(struct folds *folds, const struct change *change, enum change_kind kind,
                     size_t key, uint64_t count)
{
    const char *path = change->path ? change->path : "";
    bool is_named = key == strlen(path) && !change->is_folder;

    for (struct fold *fold = folds->pending + folds->count; fold-- > folds->pending;) {
        if (fold->kind == kind && fold->key == key && strncmp(fold->path, path, key) == 0 &&
            fold->reason == change->reason && streq(fold->owner.session, change->owner->session) &&
            (!is_named || fold->owner.process == change->owner->process)) {
            fold->count += count;
            fold->shown = streq(fold->path, path) ? fold->shown : key;
            return;
        }
    }
    if (folds->count == FOLDS_MAX)
        folds_flush(folds);
    folds->pending[folds->count++] = (struct fold){
        kind, copy_text(path), strlen(path), key, *change->owner, change->reason, count};
}

void folds_add(struct folds *folds, const struct change *change)
{
    enum change_kind kind = change->kind == CHANGE_CREATE ? CHANGE_WRITE : change->kind;
    uint64_t count = kind == CHANGE_DELETE && change->is_folder ? absorb(folds, change) + 1 : 1;

    count_in(folds, change, kind, change->path ? find_key(folds, change, kind) : 0, count);
    if (change->kind == CHANGE_CREATE && change->is_folder && !recall(folds, change))
        remember(folds, change);
}

void folds_flush(struct folds *folds)
{
    static const char *const actions[] = {[CHANGE_WRITE] = "write",
                                          [CHANGE_ATTRIBUTES] = "attributes",
                                          [CHANGE_DELETE] = "delete",
                                          [CHANGE_RENAME] = "rename",
                                          [CHANGE_LOST] = "lost"};

    for (struct fold *fold = folds->pending; fold < folds->pending + folds->count; fold++) {
        const struct owner *owner = &fold->owner;

        fold->path[fold->shown] = '\0';
        folds->emit(&(struct file_report){actions[fold->kind], *fold->path ? fold->path : NULL,
                                          *owner->session ? owner->session : NULL, fold->reason,
                                          owner->process, owner->parent, fold->count});
        free(fold->path);
    }
    folds->count = 0;
}

void folds_clear(struct folds *folds)
{
    folds_flush(folds);
    for (size_t i = 0; i < FOLDS_RECENT; i++)
        free(take_ptr(&folds->folders[i].path));
}
