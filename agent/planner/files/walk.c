#include "agent/planner/files/walk.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/planner/files/tree.h"
#include "agent/planner/files/watch.h"
#include "agent/planner/link.h"
#include "managed/pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/queue.h>
#include <time.h>

struct folder {
    struct watcher watcher; /* without a watch, `changed` is compared at each update */
    struct walk *walk;
    struct folder *parent;
    char *path;
    unsigned depth;
    struct folder **children; /* sorted by path */
    size_t n_children;
    struct list candidates; /* names that some pattern ends with */
    struct timespec changed;
    bool stale;
    bool needs_visit; /* it, or a folder below it, is stale or has no watch */
};

struct walk {
    struct walks *walks;
    LIST_ENTRY(walk) siblings;
    unsigned references;
    int root;
    bool for_account;
    unsigned depth;
    struct list patterns;
    struct folder *top;
    uint64_t version;
};

struct walks {
    bool watch;
    size_t n_folders; /* in the walks that are for the account */
    LIST_HEAD(, walk) all;
};

static void free_folder(struct folder *folder)
{
    if (!folder)
        return;
    for (size_t i = 0; i < folder->n_children; i++)
        free_folder(folder->children[i]);
    if (folder->candidates.count > 0)
        folder->walk->version++;
    folder->walk->walks->n_folders -= folder->walk->for_account;
    watch_clear(&folder->watcher);
    list_clear(&folder->candidates);
    free(folder->children);
    free(folder);
}

static void mark_stale(struct folder *folder)
{
    for (folder->stale = true; folder; folder = folder->parent)
        folder->needs_visit = true;
}

static void mark_all_stale(struct folder *folder)
{
    folder->stale = folder->needs_visit = true;
    for (size_t i = 0; i < folder->n_children; i++)
        mark_all_stale(folder->children[i]);
}

static bool is_candidate(const struct walk *walk, const char *name)
{
    for (size_t i = 0; i < walk->patterns.count; i++) {
        const char *pattern = walk->patterns.items[i], *last = strrchr(pattern, '/');

        if (fnmatch(last ? last + 1 : pattern, name, 0) == 0)
            return true;
    }
    return false;
}

static bool is_at_bottom(const struct folder *folder)
{
    return folder->depth > 0 && folder->depth == folder->walk->depth;
}

static void on_event(struct watcher *watcher, const struct inotify_event *event)
{
    struct folder *folder = (struct folder *)watcher;

    if (event->len == 0 ||
        ((event->mask & WATCH_NAMES) && (((event->mask & IN_ISDIR) && !is_at_bottom(folder)) ||
                                         is_candidate(folder->walk, event->name))))
        mark_stale(folder);
}

static struct folder *new_folder(struct walk *walk, struct folder *parent, const char *path)
{
    struct folder *folder = allocate(1, sizeof(*folder) + strlen(path) + 1);

    *folder = (struct folder){{on_event}, walk, parent, .stale = true, .needs_visit = true};
    folder->path = memcpy(folder + 1, path, strlen(path) + 1);
    folder->depth = parent ? parent->depth + 1 : 0;
    walk->walks->n_folders += walk->for_account;
    return folder;
}

static bool is_folder(DIR *dir, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
           S_ISDIR(status.st_mode);
}

static int read_entries(struct folder *folder, DIR *dir, struct list *candidates,
                        struct list *paths)
{
    struct dirent *entry;

    while ((errno = 0, entry = readdir(dir))) {
        CLEANUP(freep) char *path = NULL;

        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        if (is_candidate(folder->walk, entry->d_name) && list_add(candidates, entry->d_name) < 0)
            return -ENOMEM;
        if (is_at_bottom(folder) || !is_folder(dir, entry))
            continue;
        path = path_join(folder->path, entry->d_name);
        if (path && (strlen(path) >= PATH_MAX || streq(path, "/sys") ||
                     path_own_folder(path) != path_own_folder(folder->path)))
            continue;
        if (list_take(paths, take_ptr(&path)) < 0)
            return -ENOMEM;
    }
    return errno == ENOENT ? 0 : -errno;
}

static int read_folder(struct folder *folder, struct list *candidates, struct list *paths)
{
    CLEANUP(closedirp) DIR *dir = NULL;
    CLEANUP(closep)
    int fd = link_open(folder->walk->root, folder->path,
                       OPEN_LISTING | (folder->walk->for_account ? 0 : OPEN_UNLISTABLE));
    struct timespec now;
    struct stat status;

    folder->changed = (struct timespec){0};
    if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -EACCES || fd == -ENOTCONN) {
        watch_clear(&folder->watcher);
        return 0;
    }
    if (fd < 0)
        return fd;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (folder->walk->walks->watch)
        watch_set(&folder->watcher, fd, WATCH_NAMES | WATCH_SELF);
    if (!folder->watcher.watch && fstat(fd, &status) == 0 &&
        !tree_time_is_recent(status.st_ctim, now))
        folder->changed = status.st_ctim;
    dir = fdopendir(fd);
    if (!dir)
        return -errno;
    take_fd(&fd);
    return read_entries(folder, dir, candidates, paths);
}

/* Keeps the children that are still there, and what is known of them. */
static int set_children(struct folder *folder, const struct list *paths)
{
    struct folder **old = folder->children;
    struct folder **children = calloc(paths->count + 1, sizeof(struct folder *));
    size_t n_old = folder->n_children, at = 0, count = 0;

    if (!children)
        return -ENOMEM;
    for (size_t i = 0; i < paths->count; i++) {
        while (at < n_old && strcmp(old[at]->path, paths->items[i]) < 0)
            free_folder(old[at++]);
        if (at < n_old && streq(old[at]->path, paths->items[i]))
            children[count] = old[at++];
        else
            children[count] = new_folder(folder->walk, folder, paths->items[i]);
        count += children[count] != NULL;
    }
    while (at < n_old)
        free_folder(old[at++]);
    free(old);
    folder->children = children;
    folder->n_children = count;
    return count == paths->count ? 0 : -ENOMEM;
}

static int rescan(struct folder *folder)
{
    CLEANUP(list_clear) struct list candidates = {0}, paths = {0};
    int before = watch_number(&folder->watcher);
    int result = read_folder(folder, &candidates, &paths);

    if (result < 0)
        return result;
    if (folder->walk->for_account &&
        folder->walk->walks->n_folders + paths.count > WALK_FOLDERS_MAX + folder->n_children)
        return -E2BIG;
    /* Another folder has taken this name, so the watches below are on the wrong ones. */
    if (before != watch_number(&folder->watcher))
        mark_all_stale(folder);
    list_sort(&candidates);
    list_sort(&paths);
    if (!list_equal(&candidates, &folder->candidates))
        folder->walk->version++;
    list_move(&folder->candidates, &candidates);
    result = set_children(folder, &paths);
    folder->stale = result < 0;
    return result;
}

static bool has_changed(const struct folder *folder)
{
    struct stat status;

    return fstatat(folder->walk->root, folder->path + 1, &status,
                   AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 ||
           status.st_ctim.tv_sec != folder->changed.tv_sec ||
           status.st_ctim.tv_nsec != folder->changed.tv_nsec;
}

static int visit(struct folder *folder)
{
    int result = 0;
    bool again;

    if (!folder->needs_visit)
        return 0;
    if (folder->stale || (!folder->watcher.watch && has_changed(folder)))
        result = rescan(folder);
    again = !folder->watcher.watch;
    for (size_t i = 0; i < folder->n_children && result == 0; i++) {
        result = visit(folder->children[i]);
        again |= folder->children[i]->needs_visit;
    }
    folder->needs_visit = again || result < 0;
    return result;
}

int walk_update(struct walk *walk, uint64_t *version)
{
    int result;

    result = visit(walk->top);
    if (result == 0)
        *version = walk->version;
    return result;
}

static int collect(const struct folder *folder, const char *pattern, struct list *paths)
{
    const char *base = folder->walk->top->path;
    size_t skip = streq(base, "/") ? 1 : strlen(base) + 1;

    for (size_t i = 0; i < folder->candidates.count; i++) {
        CLEANUP(freep) char *path = path_join(folder->path, folder->candidates.items[i]);

        if (!path || (pattern_matches(pattern, path + skip) && list_add(paths, path + skip) < 0))
            return -ENOMEM;
    }
    for (size_t i = 0; i < folder->n_children; i++)
        if (collect(folder->children[i], pattern, paths) < 0)
            return -ENOMEM;
    return 0;
}

int walk_matches(const struct walk *walk, size_t index, struct list *paths)
{
    return collect(walk->top, walk->patterns.items[index], paths);
}

static int new_walk(struct walks *walks, int root, const char *base, const struct list *patterns,
                    bool for_account, struct walk **walk)
{
    struct walk *made = calloc(1, sizeof(*made));
    int result;

    if (!made)
        return -ENOMEM;
    *made =
        (struct walk){.walks = walks, .references = 1, .root = root, .for_account = for_account};
    LIST_INSERT_HEAD(&walks->all, made, siblings);
    made->top = new_folder(made, NULL, base);
    result = made->top ? 0 : -ENOMEM;
    for (size_t i = 0; i < patterns->count && result == 0; i++)
        result = list_add(&made->patterns, patterns->items[i]);
    if (result < 0)
        walk_release(made);
    else
        *walk = made;
    return result;
}

int walk_get(struct walks *walks, int root, const char *base, const struct list *patterns,
             bool for_account, unsigned depth, struct walk **walk)
{
    struct walk *known;
    int result;

    LIST_FOREACH (known, &walks->all, siblings) {
        if (known->root == root && known->for_account == for_account && known->depth == depth &&
            streq(known->top->path, base) && list_equal(&known->patterns, patterns)) {
            known->references++;
            /* No watch tells that a folder above the base was replaced. */
            mark_stale(known->top);
            *walk = known;
            return 0;
        }
    }
    if ((result = new_walk(walks, root, base, patterns, for_account, walk)) == 0)
        (*walk)->depth = depth;
    return result;
}

void walk_release(struct walk *walk)
{
    if (--walk->references > 0)
        return;
    LIST_REMOVE(walk, siblings);
    free_folder(walk->top);
    list_clear(&walk->patterns);
    free(walk);
}

void walks_distrust(struct walks *walks)
{
    struct walk *walk;

    LIST_FOREACH (walk, &walks->all, siblings)
        mark_all_stale(walk->top);
}

struct walks *walks_new(bool watch)
{
    struct walks *made = allocate(1, sizeof(*made));

    made->watch = watch;
    return made;
}

bool walks_are_watched(const struct walks *walks)
{
    return walks->watch;
}
