#include "agent/session/files/walk.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/below.h"
#include "agent/session/files/tree.h"
#include "agent/session/files/watch.h"
#include "agent/session/link.h"
#include "managed/pattern.h"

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
    struct list candidates; /* names that some pattern matches */
    struct timespec changed;
    bool stale;
    bool unread;      /* its folders were too many */
    bool holds;       /* it, or a folder below it, has a candidate or is unread */
    bool needs_visit; /* it, or a folder below it, is stale or has no watch */
};

struct walk {
    struct walks *walks;
    LIST_ENTRY(walk) siblings;
    unsigned references;
    struct walk_terms terms;
    struct list patterns; /* each after the base, which is quoted */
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
    if (folder->holds)
        folder->walk->version++;
    folder->walk->walks->n_folders -= folder->walk->terms.for_account;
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

static bool finds(const struct walk *walk, const char *pattern, const char *path)
{
    return pattern_matches(pattern, path) &&
           !(walk->terms.for_rules && pattern_passes_over(pattern, path));
}

static bool is_candidate(const struct folder *folder, const char *name)
{
    const struct list *patterns = &folder->walk->patterns;
    CLEANUP(freep) char *path = NULL;

    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_matches_name(basename(patterns->items[i]), name) &&
            finds(folder->walk, patterns->items[i],
                  path ? path : (path = path_join(folder->path, name))))
            return true;
    return false;
}

static bool is_entered(const struct folder *parent, const char *path)
{
    const struct walk *walk = parent->walk;
    CLEANUP(freep) char *inside = text_format("%s/", path);

    if (strlen(path) >= PATH_MAX || streq(path, "/sys") ||
        path_own_folder(path) != path_own_folder(parent->path))
        return false;
    for (size_t i = 0; i < walk->patterns.count; i++)
        if (!walk->terms.for_rules || !pattern_passes_over(walk->patterns.items[i], inside))
            return true;
    return false;
}

static bool is_at_bottom(const struct folder *folder)
{
    return folder->depth > 0 && folder->depth == folder->walk->terms.depth;
}

static bool on_event(struct watcher *watcher, unsigned mask, const char *name)
{
    struct folder *folder = (struct folder *)watcher;

    /* A task may have a folder of that name already, with no watch on the real one. */
    for (size_t i = 0; (mask & WATCH_BELOW) && (mask & IN_ISDIR) && i < folder->n_children; i++)
        if (streq(basename(folder->children[i]->path), name))
            mark_all_stale(folder->children[i]);
    if (folder->stale ||
        (*name && !((mask & WATCH_NAMES) &&
                    (((mask & IN_ISDIR) && !is_at_bottom(folder)) || is_candidate(folder, name)))))
        return false;
    mark_stale(folder);
    return true;
}

static struct folder *new_folder(struct walk *walk, struct folder *parent, const char *path)
{
    struct folder *folder = allocate(1, sizeof(*folder) + strlen(path) + 1);

    *folder = (struct folder){{on_event}, walk, parent, .stale = true, .needs_visit = true};
    folder->path = memcpy(folder + 1, path, strlen(path) + 1);
    folder->depth = parent ? parent->depth + 1 : 0;
    walk->walks->n_folders += walk->terms.for_account;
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
        if (is_candidate(folder, entry->d_name) && list_add(candidates, entry->d_name) < 0)
            return -ENOMEM;
        if (is_at_bottom(folder) || !is_folder(dir, entry))
            continue;
        path = path_join(folder->path, entry->d_name);
        if (is_entered(folder, path))
            list_take(paths, take_ptr(&path));
    }
    return errno == ENOENT ? 0 : -errno;
}

static int read_folder(struct folder *folder, struct list *candidates, struct list *paths)
{
    CLEANUP(closedirp) DIR *dir = NULL, *real = NULL;
    CLEANUP(closep)
    int fd = link_open(folder->walk->terms.root, folder->path,
                       OPEN_LISTING | (folder->walk->terms.for_account ? 0 : OPEN_UNLISTABLE));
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
    if (folder->walk->walks->watch && watch_set_folder(&folder->watcher, fd) < 0)
        return -EAGAIN;
    if (!folder->watcher.watch && fstat(fd, &status) == 0 &&
        !tree_time_is_recent(status.st_ctim, now))
        folder->changed = status.st_ctim;
    if ((real = fdopendir(below_open_twin(fd, true))) &&
        read_entries(folder, real, candidates, paths) < 0)
        return -EIO;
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
    uint64_t before = watch_key(&folder->watcher);
    int result = read_folder(folder, &candidates, &paths);
    bool unread;

    if (result < 0)
        return result;
    unread = folder->walk->terms.for_account &&
             folder->walk->walks->n_folders + paths.count > WALK_FOLDERS_MAX + folder->n_children;
    if (unread)
        list_clear(&paths);
    /* Another folder has taken this name, so the watches below are on the wrong ones. */
    if (before != watch_key(&folder->watcher))
        mark_all_stale(folder);
    list_sort(&candidates);
    list_sort(&paths);
    if (!list_equal(&candidates, &folder->candidates) || unread != folder->unread)
        folder->walk->version++;
    folder->unread = unread;
    list_move(&folder->candidates, &candidates);
    result = set_children(folder, &paths);
    folder->stale = result < 0;
    return result;
}

static bool has_changed(const struct folder *folder)
{
    struct stat status;

    return fstatat(folder->walk->terms.root, folder->path + 1, &status,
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
    folder->holds = folder->unread || folder->candidates.count > 0;
    for (size_t i = 0; i < folder->n_children && result == 0; i++) {
        result = visit(folder->children[i]);
        again |= folder->children[i]->needs_visit;
        folder->holds |= folder->children[i]->holds;
    }
    folder->needs_visit = again || result < 0;
    folder->holds |= result < 0;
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

bool walk_is_heard(const struct walk *walk)
{
    return !walk->top->needs_visit;
}

void walk_close_folder(struct list *paths, size_t from, const char *folder)
{
    while (paths->count > from)
        free(take_ptr(&paths->items[--paths->count]));
    list_take(paths, text_format("%s" WALK_CROWDED, folder));
}

/* A folder below the base is closed if it has more than `most` matches. */
static void collect(const struct folder *folder, const char *pattern, size_t most,
                    struct list *paths)
{
    const char *base = folder->walk->top->path;
    size_t skip = streq(base, "/") ? 0 : strlen(base), from = paths->count;

    for (size_t i = 0; i < folder->candidates.count; i++) {
        CLEANUP(freep) char *path = path_join(folder->path, folder->candidates.items[i]);

        if (finds(folder->walk, pattern, path))
            list_add(paths, path + skip);
    }
    for (size_t i = 0; i < folder->n_children; i++)
        if (folder->children[i]->holds)
            collect(folder->children[i], pattern, most, paths);
    if (folder->unread || paths->count - from > (folder->parent ? most : WALK_MATCHES_MAX))
        walk_close_folder(paths, from, folder->path + skip);
}

void walk_matches(const struct walk *walk, size_t index, struct list *paths)
{
    collect(walk->top, walk->patterns.items[index], SIZE_MAX, paths);
    if (paths->count == 1 && streq(paths->items[0], WALK_CROWDED)) {
        list_clear(paths);
        collect(walk->top, walk->patterns.items[index], WALK_MATCHES_MAX / 16, paths);
    }
}

static bool has_terms(const struct walk *walk, const struct walk_terms *terms)
{
    return walk->terms.root == terms->root && walk->terms.for_account == terms->for_account &&
           walk->terms.for_rules == terms->for_rules && walk->terms.depth == terms->depth;
}

struct walk *walk_get(struct walks *walks, const struct walk_terms *terms,
                      const struct list *patterns)
{
    CLEANUP(freep) char *base = must(pattern_quote(terms->base));
    CLEANUP(list_clear) struct list whole = {0};
    struct walk *walk;

    for (size_t i = 0; i < patterns->count; i++)
        list_take(&whole, path_join(base, patterns->items[i]));
    LIST_FOREACH (walk, &walks->all, siblings)
        if (has_terms(walk, terms) && streq(walk->top->path, terms->base) &&
            list_equal(&walk->patterns, &whole))
            break;
    if (!walk) {
        walk = allocate(1, sizeof(*walk));
        *walk = (struct walk){walks, .terms = *terms};
        LIST_INSERT_HEAD(&walks->all, walk, siblings);
        list_move(&walk->patterns, &whole);
        walk->top = new_folder(walk, NULL, terms->base);
    }
    /* No watch tells that a folder above the base was replaced. */
    if (walk->terms.inode != terms->inode)
        mark_stale(walk->top);
    walk->terms = *terms;
    walk->references++;
    return walk;
}

void walk_release(struct walk *walk)
{
    walk->references--;
}

void walks_tidy(struct walks *walks)
{
    for (struct walk *walk = LIST_FIRST(&walks->all), *next; walk; walk = next) {
        next = LIST_NEXT(walk, siblings);
        if (walk->references > 0)
            continue;
        LIST_REMOVE(walk, siblings);
        free_folder(walk->top);
        list_clear(&walk->patterns);
        free(walk);
    }
}

void walks_freep(struct walks **walks)
{
    if (*walks)
        walks_tidy(*walks);
    free(*walks);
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
