#include "agent/cli/policy/trees.h"

#include "agent/cli/folder.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <limits.h>
#include <systemd/sd-id128.h>

#define CURRENT PADDOCK_POLICY_DIR "/" POLICY_TREE_LINK
#define TREE_PREFIX ".tree-"
#define SPARE PADDOCK_POLICY_DIR "/" TREE_PREFIX "spare"

struct link_text {
    char text[PATH_MAX];
};

/* Empty for what is no link. */
static struct link_text read_link(const char *path)
{
    struct link_text link = {""};

    return readlink(path, link.text, sizeof(link.text) - 1) < 0 ? (struct link_text){""} : link;
}

static bool is_linked(const char *name)
{
    CLEANUP(freep) char *path = path_join(PADDOCK_POLICY_DIR, name);
    CLEANUP(freep) char *target = path_join(POLICY_TREE_LINK, name);

    return streq(read_link(path).text, target);
}

static bool leads_somewhere(const char *name)
{
    CLEANUP(freep) char *path = path_join(PADDOCK_POLICY_DIR, name);

    return access(path, F_OK) == 0 || errno != ENOENT;
}

void trees_add_linked(struct list *names)
{
    CLEANUP(list_clear) struct list all = {0};

    snapshot_list(PADDOCK_POLICY_DIR, &all);
    for (size_t i = 0; i < all.count; i++)
        if (is_linked(all.items[i]))
            list_add(names, all.items[i]);
    list_sort(names);
}

int trees_read_in_force(const struct list *names, struct snapshot *snapshot, char **error)
{
    CLEANUP(list_clear) struct list present = {0};

    for (size_t i = 0; i < names->count; i++)
        if (leads_somewhere(names->items[i]))
            list_add(&present, names->items[i]);
    return snapshot_read(snapshot, PADDOCK_POLICY_DIR, &present, error);
}

/* A link to policy.d must lead somewhere, or the policy is invalid. */
int trees_write(const struct snapshot *snapshot, char **tree)
{
    CLEANUP(freep) char *path = NULL, *drop_ins = NULL;
    char id[SD_ID128_STRING_MAX];
    sd_id128_t random;
    int result = sd_id128_randomize(&random);

    if (result < 0)
        return result;
    path = text_format(PADDOCK_POLICY_DIR "/" TREE_PREFIX "%.16s", sd_id128_to_string(random, id));
    drop_ins = path_join(path, "policy.d");
    if ((result = folder_make(PADDOCK_POLICY_DIR, 0755)) < 0 ||
        (result = folder_make(path, 0700)) < 0 || (result = snapshot_write(snapshot, path)) < 0 ||
        (result = folder_make(drop_ins, 0755)) < 0)
        return result;
    *tree = take_ptr(&path);
    return 0;
}

static int sync_folder(const char *path)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

/*
 * rename() puts no link in a folder's place, so the two change places. NFS cannot do that, nor
 * overlayfs with a folder of a lower layer. An empty folder means the same as none, and just goes.
 */
static int put_link(const char *path, const char *target)
{
    int result = folder_remove(SPARE);

    if (result < 0)
        return result;
    rmdir(path);
    if (symlink(target, SPARE) < 0 || (rename(SPARE, path) < 0 && errno != EISDIR))
        return -errno;
    if (!*read_link(path).text && renameat2(AT_FDCWD, SPARE, AT_FDCWD, path, RENAME_EXCHANGE) < 0)
        return errno == EINVAL ? -EXDEV : -errno;
    return sync_folder(PADDOCK_POLICY_DIR);
}

static int put_in_force(const char *tree, const char *previous)
{
    CLEANUP(freep) char *link = path_join(tree, ".previous");
    CLEANUP(freep) char *target = path_join("..", previous);
    int result;

    if ((*previous && symlink(target, link) < 0) || chmod(tree, 0755) < 0)
        return -errno;
    return (result = sync_folder(tree)) < 0 ? result : put_link(CURRENT, basename(tree));
}

int trees_link(const struct list *names, const struct snapshot *in_force)
{
    CLEANUP(freep) char *tree = NULL;
    bool is_whole = access(CURRENT, F_OK) == 0;
    int result = 0;

    /* A name that is missing must stay so, and the tree in force may still have its file. */
    for (size_t i = 0; i < names->count; i++) {
        CLEANUP(freep) char *in_tree = path_join(CURRENT, names->items[i]);

        is_whole &= is_linked(names->items[i]) ||
                    (!leads_somewhere(names->items[i]) && access(in_tree, F_OK) < 0 &&
                     !streq(names->items[i], "policy.d"));
    }
    if (!is_whole && (result = trees_write(in_force, &tree)) == 0)
        result = put_in_force(tree, basename(read_link(TREES_PREVIOUS).text));
    for (size_t i = 0; result == 0 && i < names->count; i++) {
        CLEANUP(freep) char *path = path_join(PADDOCK_POLICY_DIR, names->items[i]);
        CLEANUP(freep) char *target = path_join(POLICY_TREE_LINK, names->items[i]);

        if (!is_linked(names->items[i]))
            result = put_link(path, target);
    }
    return result;
}

int trees_switch(const char *tree, const char *note)
{
    CLEANUP(freep) char *path = path_join(tree, POLICY_TREE_NOTE);
    int result = folder_put(path, note, 0600);

    return result < 0 ? result : put_in_force(tree, read_link(CURRENT).text);
}

void trees_tidy(void)
{
    const struct link_text current = read_link(CURRENT), previous = read_link(TREES_PREVIOUS);
    CLEANUP(closedirp) DIR *listing = opendir(PADDOCK_POLICY_DIR);
    const struct dirent *entry;

    while (listing && (entry = readdir(listing))) {
        CLEANUP(freep) char *path = path_join(PADDOCK_POLICY_DIR, entry->d_name);
        const char *name = entry->d_name;

        if (starts_with(name, TREE_PREFIX)
                ? !streq(name, current.text) && !streq(name, basename(previous.text))
                : is_linked(name) && !leads_somewhere(name))
            folder_remove(path);
    }
}
