#include "agent/cli/task/changes.h"

#include "agent/lib/disk.h"
#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "managed/shipped.h"

#include <limits.h>
#include <sys/xattr.h>

#define OPAQUE "user.overlay.opaque"
/* On a file that began as a copy of a real one. It ends with that one's handle, if it has any. */
#define ORIGIN "user.overlay.origin"

struct search {
    struct changes *changes;
    const char *home;
    struct list replaced; /* the real files for which the layer has anything */
    char **error;
};

enum place {
    IS_OPAQUE = 1 << 0,   /* nothing real shows through the folder */
    IS_ADDITIVE = 1 << 1, /* git's objects: somebody else may have come to need any of them */
};

int content_open(int root, const char *path)
{
    return disk_open(root, path, OPEN_CONTENT);
}

int content_read(int root, const char *path, struct content *content)
{
    CLEANUP(closep) int fd = identity_open(root, path, O_PATH), file = -1;
    struct stat status;
    ssize_t size = 0;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    if (status.st_size > CONTENT_MAX)
        return -EFBIG;
    if (!S_ISLNK(status.st_mode) && (file = content_open(root, path)) < 0)
        return file;
    content->bytes = allocate(status.st_size + 1, 1);
    if (status.st_size > 0)
        size = file < 0 ? readlinkat(fd, "", content->bytes, status.st_size)
                        : read(file, content->bytes, status.st_size);
    content->size = size < 0 ? 0 : size;
    return size < 0 ? -errno : 0;
}

void content_done(struct content *content)
{
    free(content->bytes);
    *content = (struct content){0};
}

int changes_read(const struct changes *changes, const struct change *change, bool new,
                 struct content *content)
{
    if ((new ? change->new : change->old).st_mode == 0 || (new && change->text)) {
        content->bytes = copy_text(new && change->text ? change->text : "");
        content->size = strlen(content->bytes);
        return 0;
    }
    return new ? content_read(changes->layer, change->source, content)
               : content_read(changes->root, change->path, content);
}

bool changes_are_equal(const struct changes *changes, const struct change *old,
                       const struct change *new)
{
    CLEANUP(content_done) struct content before = {0}, after = {0};
    CLEANUP(closep) int left = -1, right = -1;
    static char blocks[2][1 << 16];
    ssize_t size;

    if ((old->old.st_mode ^ new->new.st_mode) & S_IFMT || old->old.st_size != new->new.st_size)
        return false;
    if (S_ISLNK(old->old.st_mode))
        return changes_read(changes, old, false, &before) == 0 &&
               changes_read(changes, new, true, &after) == 0 && streq(before.bytes, after.bytes);
    left = content_open(changes->root, old->path);
    right = content_open(changes->layer, new->source);
    while ((size = read(left, blocks[0], sizeof(blocks[0]))) > 0)
        if (read(right, blocks[1], size) != size || memcmp(blocks[0], blocks[1], size) != 0)
            return false;
    return size == 0 && right >= 0;
}

char *changes_fingerprint(const struct stat *real)
{
    return text_format("%ju %jd.%ld", (uintmax_t)real->st_ino, (intmax_t)real->st_ctime,
                       real->st_ctim.tv_nsec);
}

bool changes_is_newer(const struct changes *changes, const struct stat *real)
{
    CLEANUP(freep) char *print = changes_fingerprint(real);
    const struct list *restored = &changes->restored;

    if (real->st_ctime != changes->began.tv_sec ? real->st_ctime < changes->began.tv_sec
                                                : real->st_ctim.tv_nsec <= changes->began.tv_nsec)
        return false;
    return restored->count == 0 ||
           !bsearch(&print, restored->items, restored->count, sizeof(print), compare_texts);
}

static void add(struct changes *changes, struct change change)
{
    if (change.old.st_mode != 0 && changes_is_newer(changes, &change.old))
        change.conflict = "it has also changed outside the task";
    change.path = copy_text(change.path);
    change.source = change.new.st_mode != 0 ? copy_text(change.source) : NULL;
    changes->all = grow(changes->all, changes->count, sizeof(change));
    changes->all[changes->count++] = change;
}

static int look_at(int root, const char *path, struct stat *status)
{
    CLEANUP(closep) int fd = path ? identity_open(root, path, O_PATH) : -ENOENT;

    *status = (struct stat){0};
    if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
        return 0;
    return fd < 0 ? fd : fstat(fd, status) < 0 ? -errno : 0;
}

static int add_names(int root, const char *path, struct list *names, bool *is_opaque)
{
    CLEANUP(closedirp) DIR *folder = identity_list(root, path);
    char value = 0;

    if (!folder)
        return -errno;
    if (is_opaque && fgetxattr(dirfd(folder), OPAQUE, &value, 1) == 1 && value == 'y')
        *is_opaque = true;
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            list_add(names, entry->d_name);
    return -errno;
}

static bool is_reservation(const struct changes *changes, const struct change *change)
{
    CLEANUP(content_done) struct content target = {0};

    if (S_ISLNK(change->new.st_mode))
        return changes_read(changes, change, true, &target) == 0 &&
               starts_with(target.bytes, RESERVED_FOLDER "/");
    return S_ISSOCK(change->new.st_mode) && (change->new.st_mode &RESERVED_BIT);
}

static int fail(struct search *search, int error, const char *path, bool is_real)
{
    return text_fail(search->error, error, "cannot read %s %s: %m%s", path,
                     is_real ? "in the account's sandbox" : "in the task",
                     !is_real && error == -EACCES ? "; run chmod in the task" : "");
}

static int compare(struct search *search, char *path, char *source, unsigned place);

static int compare_entries(struct search *search, const struct change *folder, unsigned place)
{
    CLEANUP(list_clear) struct list names = {0};
    bool is_opaque = place & IS_OPAQUE || !S_ISDIR(folder->new.st_mode);
    const char *objects = strstr(folder->path, "/.git/") ? strrchr(folder->path, '/') : "";
    int result = 0;

    if (S_ISDIR(folder->new.st_mode) &&
        (result = add_names(search->changes->layer, folder->source, &names, &is_opaque)) < 0)
        return fail(search, result, folder->path, false);
    if (is_opaque && S_ISDIR(folder->old.st_mode) &&
        (result = add_names(search->changes->root, folder->path, &names, NULL)) < 0)
        return fail(search, result, folder->path, true);
    place |= is_opaque ? IS_OPAQUE : streq(objects, "/objects") ? IS_ADDITIVE : 0;
    list_sort(&names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        CLEANUP(freep) char *path = path_join(folder->path, names.items[i]);
        CLEANUP(freep)
        char *source =
            S_ISDIR(folder->new.st_mode) ? path_join(folder->source, names.items[i]) : NULL;

        result = compare(search, path, source, place);
    }
    return result;
}

static int add_folder(struct search *search, const struct change *change, unsigned place)
{
    struct changes *changes = search->changes;
    size_t at = changes->count;
    int result;

    add(changes, *change);
    result = compare_entries(search, change, place);
    /* One with this bit, and nothing else in it, is a reservation. */
    changes->all[at].is_dropped = change->new.st_mode &RESERVED_BIT;
    for (size_t i = at + 1; i < changes->count && changes->all[at].is_dropped; i++)
        changes->all[at].is_dropped = changes->all[i].is_dropped;
    return result;
}

static int compare_sides(struct search *search, struct change change, unsigned place)
{
    bool was_folder = S_ISDIR(change.old.st_mode), is_folder = S_ISDIR(change.new.st_mode);
    mode_t modes = (change.old.st_mode ^ change.new.st_mode) & (is_folder ? 02777 : 0777);
    int result = 0;

    if (was_folder && is_folder) {
        if (modes && change.old.st_uid == getuid() && !(change.new.st_mode &RESERVED_BIT) &&
            !strstr(change.path, "/.git/"))
            add(search->changes, change);
        return compare_entries(search, &change, place);
    }
    if (change.old.st_mode != 0 && (was_folder || is_folder || change.new.st_mode == 0)) {
        const struct change removal = {change.path, .old = change.old};

        if (place & IS_ADDITIVE)
            return 0;
        if (was_folder)
            result = compare_entries(search, &removal, place);
        add(search->changes, removal);
        change.old = (struct stat){0};
    }
    if (result < 0 || change.new.st_mode == 0)
        return result;
    if (is_folder)
        return add_folder(search, &change, place);
    if (change.old.st_mode == 0 || modes || !changes_are_equal(search->changes, &change, &change))
        add(search->changes, change);
    return 0;
}

static int compare(struct search *search, char *path, char *source, unsigned place)
{
    struct changes *changes = search->changes;
    struct change change = {path, source};
    mode_t kind;
    int result;

    if (shipped_holds_cache(search->home, path))
        return 0;
    if ((result = look_at(changes->layer, source, &change.new)) < 0)
        return fail(search, result, path, false);
    if ((change.new.st_mode == 0 && !(place & IS_OPAQUE)) || is_reservation(changes, &change))
        return 0;
    if ((result = look_at(changes->root, path, &change.old)) < 0)
        return fail(search, result, path, true);
    if (S_ISREG(change.old.st_mode))
        list_add(&search->replaced, path);
    /* The overlay marks a removal with a device that has no number. */
    kind = change.new.st_mode &S_IFMT;
    if (kind != 0 && kind != S_IFREG && kind != S_IFDIR && kind != S_IFLNK) {
        if (kind == (change.old.st_mode & S_IFMT))
            return 0;
        if (kind != S_IFCHR || change.new.st_rdev != 0)
            list_add(&changes->unkept, path);
        change.new = (struct stat){0};
    }
    return compare_sides(search, change, place);
}

static char *in_hex(const unsigned char *bytes, size_t size)
{
    char *text = allocate(size + 1, 2);

    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

static void list_handles(const struct search *search, struct list *handles)
{
    _Alignas(struct file_handle) char room[sizeof(struct file_handle) + MAX_HANDLE_SZ] = "";
    struct file_handle *handle = (struct file_handle *)room;
    int mount;

    for (size_t i = 0; i < search->replaced.count; i++) {
        handle->handle_bytes = MAX_HANDLE_SZ;
        if (name_to_handle_at(AT_FDCWD, search->replaced.items[i], handle, &mount, 0) == 0)
            list_take(handles, in_hex(handle->f_handle, handle->handle_bytes));
    }
    list_sort(handles);
}

/* A new file that began as a real one was either moved by the task, or has been removed outside. */
static void find_removed_outside(const struct search *search)
{
    CLEANUP(list_clear) struct list handles = {0};
    bool has_removals = false, has_handles = false;

    CHANGES_EACH (change, search->changes)
        has_removals |= change->old.st_mode != 0 && change->new.st_mode == 0;
    CHANGES_EACH (change, search->changes) {
        CLEANUP(closep) int fd = -1;
        CLEANUP(freep) char *origin = NULL;
        unsigned char bytes[2 * MAX_HANDLE_SZ];
        bool is_moved;
        ssize_t size;

        if (change->old.st_mode != 0 || !S_ISREG(change->new.st_mode) ||
            (fd = content_open(search->changes->layer, change->source)) < 0 ||
            (size = fgetxattr(fd, ORIGIN, bytes, sizeof(bytes))) < 0)
            continue;
        if (!has_handles)
            list_handles(search, &handles);
        has_handles = true;
        origin = in_hex(bytes, size);
        is_moved = (size == 0 || handles.count == 0) && (has_removals || change->new.st_nlink > 1);
        for (const char *end = origin; *end && handles.count > 0 && !is_moved; end += 2)
            is_moved = bsearch(&end, handles.items, handles.count, sizeof(end), compare_texts);
        if (!is_moved)
            change->conflict = "it has been removed outside the task";
    }
}

static char *unescape(const char *name)
{
    char *path = copy_text(name), *end = path;

    for (; *name; name++)
        if (*name == LAYER_ESCAPE && name[1] && name[2]) {
            *end++ = (char)strtoul((char[]){name[1], name[2], '\0'}, NULL, 16);
            name += 2;
        } else {
            *end++ = *name;
        }
    *end = '\0';
    return path;
}

static void widen_base(struct changes *changes, const char *root)
{
    if (!changes->base)
        changes->base = copy_text(root);
    while (!path_is_within(root, changes->base)) {
        CLEANUP(freep) char *below = changes->base;

        changes->base = path_parent(below);
    }
}

/* A root that lies in another of the same overlay is part of that. */
static int compare_root(struct search *search, const char *name, struct list *sources)
{
    CLEANUP(freep) char *link = path_join(LAYER_ROOTS, name), *path = unescape(name);
    CLEANUP(content_done) struct content source = {0};
    size_t at = search->changes->count;
    int result = content_read(search->changes->layer, link, &source);

    if (result < 0)
        return fail(search, result, path, false);
    for (size_t i = 0; i < sources->count; i++)
        if (path_is_within(source.bytes, sources->items[i]))
            return 0;
    list_add(sources, source.bytes);
    result = compare(search, path, source.bytes, 0);
    while (at < search->changes->count && search->changes->all[at].is_dropped)
        at++;
    if (at < search->changes->count)
        widen_base(search->changes, path);
    return result;
}

int changes_find(struct changes *changes, const char *home, char **error)
{
    CLEANUP(list_clear) struct list roots = {0}, sources = {0};
    struct search search = {changes, home, .error = error};
    int result = add_names(changes->layer, LAYER_ROOTS, &roots, NULL);

    changes->root = open("/", O_PATH | O_CLOEXEC);
    if (result < 0)
        return fail(&search, result, "the list of roots", false);
    list_sort(&roots);
    for (size_t i = 0; result == 0 && i < roots.count; i++)
        result = compare_root(&search, roots.items[i], &sources);
    find_removed_outside(&search);
    list_clear(&search.replaced);
    return result;
}

void changes_done(struct changes *changes)
{
    CHANGES_EACH (change, changes) {
        free(change->path);
        free(change->source);
        free(change->text);
    }
    free(changes->all);
    free(changes->base);
    list_clear(&changes->restored);
    list_clear(&changes->unkept);
    closep(&changes->root);
}
