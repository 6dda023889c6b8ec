#include "agent/session/files/tree.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/below.h"
#include "agent/session/link.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <sys/param.h>
#include <time.h>

#define LINKS_MAX 40
#define READ_MAX (1 << 20)

void tree_fail(struct tree *tree, int error, const char *path)
{
    if (tree->error == 0) {
        tree->error = error;
        tree->failed_path = path;
    }
}

int tree_root_of(const struct tree *tree, const struct node *node)
{
    return node->own ? tree->base_root : tree->host_root;
}

bool tree_time_is_recent(struct timespec time, struct timespec now)
{
    /* Some file systems keep whole seconds, or pairs of them. */
    if (time.tv_nsec == 0)
        return time.tv_sec + 2 >= now.tv_sec;
    return time.tv_sec > now.tv_sec || (time.tv_sec == now.tv_sec && time.tv_nsec >= now.tv_nsec);
}

static int open_node(struct tree *tree, const struct node *node, unsigned flags)
{
    return link_open(tree_root_of(tree, node), node->path, flags);
}

static int compare_nodes(const void *a, const void *b)
{
    const struct node *left = a, *right = b;

    return left->own != right->own ? left->own - right->own : strcmp(left->path, right->path);
}

static bool is_as_seen(const struct node *node, const struct stat *now)
{
    const struct stat *then = &node->status;

    return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           now->st_ctim.tv_sec == then->st_ctim.tv_sec &&
           now->st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

static bool on_event(struct watcher *watcher, unsigned mask, const char *name)
{
    const struct node *node = (struct node *)watcher;
    unsigned listed = (mask & IN_ISDIR ? LISTED_FOLDERS : LISTED_OTHERS) |
                      (mask & (IN_DELETE | IN_MOVED_FROM) ? LISTED_ONE : 0);
    struct tree *tree = node->tree;
    CLEANUP(freep) char *path = NULL;

    if (tree->disturbed || (*name && !(mask & (WATCH_NAMES | IN_ATTRIB))))
        return false;
    path = path_join(node->path, name);
    tree->disturbed =
        !*name || ((mask & WATCH_NAMES) && (node->listed & listed)) ||
        tfind(&(struct node){.path = path, .own = node->own}, &tree->index, compare_nodes);
    tree->unsettled |= tree->disturbed;
    return tree->disturbed;
}

static bool watch(struct tree *tree, struct node *node)
{
    CLEANUP(closep) int fd = tree->watched ? open_node(tree, node, 0) : -1;
    struct stat now;

    if (fd >= 0 &&
        watch_set(&node->watcher, fd,
                  WATCH_SELF | IN_ATTRIB | (node_is_folder(node) ? WATCH_NAMES : IN_MODIFY)) &&
        fstat(fd, &now) == 0 && is_as_seen(node, &now))
        return true;
    watch_clear(&node->watcher);
    return false;
}

static void consult(struct tree *tree, struct node *node)
{
    if (node->consulted || !node_exists(node) || node->imagined || tree_root_of(tree, node) < 0)
        return;
    node->consulted = true;
    /* In the folders that the base replaces, root's news leaves out the host's mounts. */
    if (watch(tree, node) && !node->shadowed)
        return;
    tree->is_deaf |= !node->watcher.watch;
    if (!node->watcher.watch)
        node->next_compared = tree->compared;
    tree->compared = node;
    tree->unsettled |= tree_time_is_recent(node->status.st_ctim, tree->started);
}

static bool means_absent(int error)
{
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -ENAMETOOLONG ||
           error == -ESRCH || error == -ENOTCONN || error == -ENODEV;
}

void tree_restat(struct tree *tree, struct node *node)
{
    CLEANUP(closep) int fd = -1;

    node->status = (struct stat){0};
    if (tree_root_of(tree, node) < 0) {
        node->status.st_mode = streq(node->path, path_own_folder(node->path)) ? S_IFDIR : 0;
        return;
    }
    /* Asking for a folder sets off the automounter. */
    fd = open_node(tree, node, OPEN_FOLDER);
    if (fd == -ENOTDIR)
        fd = open_node(tree, node, 0);
    if (fd >= 0 && fstat(fd, &node->status) < 0) {
        closep(&fd);
        fd = -errno;
    }
    node->unreachable = fd == -EACCES || fd == -ENAMETOOLONG;
    if (fd < 0 && !node->unreachable && !means_absent(fd))
        tree_fail(tree, fd, node->path);
}

static struct node *add_node(struct tree *tree, struct node *parent, const char *path, bool own)
{
    struct node *node = allocate(1, sizeof(*node) + strlen(path) + 1);

    *node = (struct node){{on_event}, tree, .own = own};
    node->path = memcpy(node + 1, path, strlen(path) + 1);
    must(tsearch(node, &tree->index, compare_nodes));
    node->shadowed = !own && path_own_folder(path);
    node->name = strrchr(node->path, '/') + 1;
    node->parent = parent;
    node->depth = parent ? parent->depth + 1 : 0;
    if (tree->last)
        tree->last->next = node;
    tree->last = node;
    tree->count++;
    if (!parent || node_is_folder(parent))
        tree_restat(tree, node);
    else
        node->unreachable = parent->unreachable;
    return node;
}

static struct node *step(struct tree *tree, struct node *folder, const char *name, size_t length,
                         bool host_side)
{
    char path[PATH_MAX];
    struct node key = {.path = path}, **found;
    int size = snprintf(path, sizeof(path), "%s/%.*s", folder->parent ? folder->path : "",
                        (int)length, name);

    if (folder == &tree->missing || size >= (int)sizeof(path))
        return &tree->missing;
    key.own = folder->own || (!folder->shadowed && !host_side && path_own_folder(path));
    found = tfind(&key, &tree->index, compare_nodes);
    if (found)
        return *found;
    consult(tree, folder);
    return add_node(tree, folder, path, key.own);
}

struct node *tree_child(struct tree *tree, struct node *folder, const char *name)
{
    return step(tree, folder, name, strlen(name), false);
}

const struct node *tree_nearest(const struct tree *tree, const char *path)
{
    CLEANUP(freep) char *above = copy_text(path);

    for (char *end = above + strlen(above); end && end > above; end = strrchr(above, '/')) {
        struct node **found;

        *end = '\0';
        found = tfind(&(struct node){.path = above, .own = path_own_folder(above)}, &tree->index,
                      compare_nodes);
        if (found)
            return *found;
    }
    return tree->root;
}

struct node *tree_same(struct tree *tree, const struct node *other)
{
    if (!other->parent)
        return tree->root;
    return step(tree, tree_same(tree, other->parent), other->name, strlen(other->name),
                other->shadowed);
}

char *tree_read_link(struct tree *tree, const struct node *link)
{
    CLEANUP(closep) int fd = open_node(tree, link, 0);
    char target[PATH_MAX], *copy;
    ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target));

    if (length <= 0) {
        tree->unsettled = true;
        return NULL;
    }
    copy = strndup(target, length);
    if (!copy)
        tree_fail(tree, -ENOMEM, link->path);
    return copy;
}

bool tree_in_writable_root(const struct node *node)
{
    for (; node; node = node->parent)
        if (node->marks[MARK_WRITE] || (node->own && path_is_temporary(node->path)))
            return true;
    return false;
}

static bool could_be_planted(const struct node *link)
{
    for (const struct node *node = link->parent; node; node = node->parent)
        if (node->maybe_writable)
            return true;
    return tree_in_writable_root(link->parent);
}

static struct node *follow(struct tree *tree, struct node *link, struct route *route)
{
    CLEANUP(freep) char *target = NULL;
    bool keep_last = route->keep_last;
    struct node *node;

    /* Links in /proc lead somewhere else for each process. */
    if (++route->links > LINKS_MAX || path_is_within(link->path, "/proc"))
        return &tree->missing;
    /* In a user namespace, root's files have an owner of no meaning. */
    if (link->status.st_uid == tree->uid || (link->status.st_uid != 0 && !tree->unprivileged))
        route->foreign_link = true;
    route->planted_link |= could_be_planted(link);
    target = tree_read_link(tree, link);
    if (!target)
        return &tree->missing;
    route->keep_last = false;
    node = tree_resolve(tree, link->parent ? link->parent : tree->root, target, route);
    route->keep_last = keep_last;
    return node;
}

struct node *tree_resolve(struct tree *tree, struct node *from, const char *path,
                          struct route *route)
{
    struct node *node = *path == '/' ? tree->root : from;

    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        size_t length = strcspn(path, "/");

        if (length == 2 && starts_with(path, ".."))
            node = node->parent ? node->parent : node;
        else if (length != 1 || *path != '.')
            node = step(tree, node, path, length, route->host_side);
        path += length;
        node->pins |= route->pin;
        if (S_ISLNK(node->status.st_mode) && (*path || !route->keep_last))
            node = follow(tree, node, route);
    }
    return node;
}

struct node *tree_find(struct tree *tree, struct node *from, const char *path)
{
    return tree_resolve(tree, from, path, &(struct route){.host_side = from->shadowed});
}

void tree_pin_from(struct node *node)
{
    for (; node; node = node->parent)
        node->pins |= PIN_ALWAYS;
}

static int read_names(DIR *dir, int type, size_t most, struct list *names)
{
    const struct dirent *entry;

    while (names->count < most && (errno = 0, entry = readdir(dir)))
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            (type == DT_UNKNOWN || entry->d_type == type || entry->d_type == DT_UNKNOWN))
            list_add(names, entry->d_name);
    return names->count < most && errno != ENOENT ? -errno : 0;
}

/* Reads at most `most` names. */
static void list_some(struct tree *tree, struct node *folder, int type, size_t most,
                      bool as_account, struct list *names)
{
    CLEANUP(closedirp) DIR *dir = NULL, *real = NULL;
    CLEANUP(closep) int fd = -1;
    int root = tree_root_of(tree, folder), result;

    if (!node_is_folder(folder) || root < 0)
        return;
    consult(tree, folder);
    fd = open_node(tree, folder, OPEN_LISTING | (as_account ? 0 : OPEN_UNLISTABLE));
    dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        if (fd != -EACCES && !means_absent(fd))
            tree_fail(tree, fd < 0 ? fd : -errno, folder->path);
        return;
    }
    real = most == SIZE_MAX ? fdopendir(below_open_twin(fd, true)) : NULL;
    take_fd(&fd);
    if ((result = read_names(dir, type, most, names)) < 0 ||
        (real && (result = read_names(real, type, most, names)) < 0))
        tree_fail(tree, result, folder->path);
}

void tree_list(struct tree *tree, struct node *folder, int type, struct list *names)
{
    folder->listed |= (type == DT_LNK ? 0 : LISTED_FOLDERS) | (type == DT_DIR ? 0 : LISTED_OTHERS);
    list_some(tree, folder, type, SIZE_MAX, false, names);
    list_sort(names);
}

void tree_list_as_account(struct tree *tree, struct node *folder, struct list *names)
{
    folder->listed |= LISTED_FOLDERS | LISTED_OTHERS;
    list_some(tree, folder, DT_UNKNOWN, SIZE_MAX, true, names);
    list_sort(names);
}

bool tree_is_empty(struct tree *tree, struct node *folder)
{
    CLEANUP(list_clear) struct list names = {0};

    list_some(tree, folder, DT_UNKNOWN, 1, false, &names);
    folder->listed |= names.count == 0 ? LISTED_FOLDERS | LISTED_OTHERS : LISTED_ONE;
    return names.count == 0;
}

char *tree_read_bytes(struct tree *tree, struct node *file, size_t *size)
{
    CLEANUP(closep) int fd = -1;
    CLEANUP(freep) char *text = NULL;
    struct stat status;
    ssize_t length;

    if (!S_ISREG(file->status.st_mode))
        return NULL;
    consult(tree, file);
    fd = open_node(tree, file, OPEN_CONTENT);
    if (fd < 0 && fd != -EACCES && fd != -EINVAL && !means_absent(fd))
        tree_fail(tree, fd, file->path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    *size = MIN(*size, (size_t)status.st_size);
    text = allocate(*size + 1, 1);
    if ((length = read(fd, text, *size)) < 0) {
        tree_fail(tree, -errno, file->path);
        return NULL;
    }
    *size = length;
    return take_ptr(&text);
}

char *tree_read(struct tree *tree, struct node *file)
{
    return tree_read_bytes(tree, file, &(size_t){READ_MAX});
}

bool tree_is_current(const struct tree *tree)
{
    struct stat now;

    for (const struct node *node = tree->compared; node && !tree->unsettled;
         node = node->next_compared)
        if (fstatat(tree_root_of(tree, node), node->path + 1, &now,
                    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 ||
            !is_as_seen(node, &now))
            return false;
    return !tree->unsettled;
}

int tree_init(struct tree *tree)
{
    tree->missing = (struct node){.path = "", .name = "", .unreachable = true};
    clock_gettime(CLOCK_REALTIME_COARSE, &tree->started);
    tree->root = add_node(tree, NULL, "/", false);
    return tree->error;
}

void tree_clear(struct tree *tree)
{
    for (struct node *node = tree->root; node; node = node->next)
        watch_clear(&node->watcher);
    tdestroy(tree->index, free);
    *tree = (struct tree){0};
}
