#include "agent/cli/policy/snapshot.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"

#include <fcntl.h>

#define ENTRIES_MAX 2000
#define BYTES_MAX ((size_t)64 << 20)
#define DEPTH_MAX 8

void snapshot_add(struct snapshot *snapshot, struct snapshot_entry entry)
{
    snapshot->entries = grow(snapshot->entries, snapshot->count, sizeof(entry));
    snapshot->entries[snapshot->count++] = entry;
    snapshot->n_bytes += entry.size;
}

int snapshot_list(const char *folder, struct list *names)
{
    CLEANUP(closedirp) DIR *listing = opendir(folder);
    const struct dirent *entry;

    if (!listing)
        return -errno;
    while ((errno = 0, entry = readdir(listing)))
        if (*entry->d_name != '.')
            list_add(names, entry->d_name);
    if (errno != 0)
        return -errno;
    list_sort(names);
    return 0;
}

static int read_bytes(const char *path, struct snapshot_entry *entry, char **error)
{
    CLEANUP(fclosep) FILE *file = fdopen(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), "r");

    entry->bytes = allocate(entry->size + 1, 1);
    if (!file)
        return text_fail(error, -errno, "%s: cannot be opened; make it a readable file", path);
    if (fread(entry->bytes, 1, entry->size + 1, file) != entry->size || ferror(file))
        return text_fail(error, -EIO, "%s: changed or failed while it was read; try again", path);
    return 0;
}

static int read_entry(struct snapshot *snapshot, const char *top, const char *name, int depth,
                      char **error)
{
    CLEANUP(freep) char *path = path_join(top, name);
    CLEANUP(list_clear) struct list names = {0};
    struct stat status;
    size_t size;
    int result;

    if (stat(path, &status) < 0)
        return text_fail(error, -errno, "%s: %m; mend or remove it", path);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return text_fail(error, -EINVAL, "%s: is neither a file nor a folder; remove it", path);
    size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (depth > DEPTH_MAX || snapshot->count == ENTRIES_MAX || size > BYTES_MAX - snapshot->n_bytes)
        return text_fail(error, -E2BIG,
                         "%s: a policy's tree has at most 2,000 files, 64 MiB and 8 levels", path);
    snapshot_add(snapshot, (struct snapshot_entry){copy_text(name), status.st_mode, status.st_uid,
                                                   status.st_gid, NULL, size});
    if (S_ISREG(status.st_mode))
        return read_bytes(path, &snapshot->entries[snapshot->count - 1], error);
    if ((result = snapshot_list(path, &names)) < 0)
        return text_fail(error, result, "%s: %m; make it readable", path);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        CLEANUP(freep) char *below = path_join(name, names.items[i]);

        result = read_entry(snapshot, top, below, depth + 1, error);
    }
    return result;
}

int snapshot_read(struct snapshot *snapshot, const char *folder, const struct list *names,
                  char **error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < names->count; i++)
        result = read_entry(snapshot, folder, names->items[i], 1, error);
    return result;
}

static void clear_entry(struct snapshot_entry *entry)
{
    if (entry->bytes)
        explicit_bzero(entry->bytes, entry->size);
    free(entry->bytes);
    free(entry->name);
}

void snapshot_clear(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        clear_entry(&snapshot->entries[i]);
    free(snapshot->entries);
    *snapshot = (struct snapshot){0};
}

struct snapshot_entry *snapshot_find(const struct snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (streq(snapshot->entries[i].name, name))
            return &snapshot->entries[i];
    return NULL;
}

void snapshot_follow(struct snapshot *snapshot, const struct snapshot *model, const char *name)
{
    struct snapshot_entry *old = snapshot_find(snapshot, name);

    if (old && S_ISREG(old->mode)) {
        snapshot->n_bytes -= old->size;
        clear_entry(old);
        memmove(old, old + 1, (snapshot->entries + --snapshot->count - old) * sizeof(*old));
    }
    for (size_t i = 0; snapshot_find(model, name) && i < model->count; i++) {
        struct snapshot_entry copy = model->entries[i];

        if (!path_is_within(name, copy.name) || snapshot_find(snapshot, copy.name))
            continue;
        copy.name = copy_text(copy.name);
        copy.mode &= S_IFMT | 0755;
        copy.uid = copy.gid = 0;
        if (copy.bytes)
            copy.bytes = memcpy(allocate(copy.size + 1, 1), copy.bytes, copy.size);
        snapshot_add(snapshot, copy);
    }
}

static void list_unequal(const struct snapshot *a, const struct snapshot *b, struct list *names)
{
    for (size_t i = 0; i < a->count; i++) {
        const struct snapshot_entry *one = &a->entries[i], *other = snapshot_find(b, one->name);

        if (!other || one->mode != other->mode || one->uid != other->uid ||
            one->gid != other->gid || one->size != other->size ||
            (one->size > 0 && memcmp(one->bytes, other->bytes, one->size) != 0))
            list_add(names, one->name);
    }
}

void snapshot_compare(const struct snapshot *a, const struct snapshot *b, struct list *names)
{
    list_unequal(a, b, names);
    list_unequal(b, a, names);
    list_sort(names);
}

static int write_entry(int top, const struct snapshot_entry *entry)
{
    bool is_folder = S_ISDIR(entry->mode);
    CLEANUP(closep) int fd = -1;
    ssize_t written = 0;

    if (is_folder && mkdirat(top, entry->name, 0700) < 0)
        return -errno;
    fd = openat(top, entry->name, O_CLOEXEC | (is_folder ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL),
                0600);
    for (size_t done = 0; fd >= 0 && written >= 0 && done < entry->size; done += (size_t)written)
        written = write(fd, entry->bytes + done, entry->size - done);
    return fd < 0 || written < 0 || fchown(fd, entry->uid, entry->gid) < 0 ||
                   fchmod(fd, entry->mode & 0777) < 0
               ? -errno
               : 0;
}

int snapshot_write(const struct snapshot *snapshot, const char *folder)
{
    CLEANUP(closep) int top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = top < 0 ? -errno : 0;

    for (size_t i = 0; result == 0 && i < snapshot->count; i++)
        result = write_entry(top, &snapshot->entries[i]);
    for (size_t i = 0; result == 0 && i < snapshot->count; i++) {
        CLEANUP(closep) int fd = openat(top, snapshot->entries[i].name, O_RDONLY | O_CLOEXEC);

        result = fd < 0 || fsync(fd) < 0 ? -errno : 0;
    }
    return result == 0 && fsync(top) < 0 ? -errno : result;
}
