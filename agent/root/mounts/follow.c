#include "agent/root/mounts/follow.h"

#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/mirror.h"
#include "agent/root/mounts/mount.h"

#include <poll.h>
#include <sys/stat.h>

int follower_open(struct follower *follower, const struct stage *stage)
{
    *follower = (struct follower){stage, .behind = true, .version = 1, .automounts = {{-1, -1}}};
    follower->changes = openat(stage->proc, "self/mountinfo", O_RDONLY | O_CLOEXEC);
    return follower->changes < 0 ? -errno : automounts_open(&follower->automounts);
}

void follower_close(struct follower *follower)
{
    if (!follower->stage)
        return;
    closep(&follower->changes);
    mount_table_clear(&follower->host);
    list_clear(&follower->visible);
    list_clear(&follower->lost);
    automounts_close(&follower->automounts);
}

static char *name_of(const struct mount_entry *entry)
{
    return text_format("%s:%s %s", entry->device, entry->root, entry->point);
}

static bool is_automount(const struct mount_entry *entry)
{
    return streq(entry->type, "autofs");
}

static bool has_automount_at(const struct mount_table *table, const char *point)
{
    MOUNT_TABLE_EACH (entry, table)
        if (is_automount(entry) && streq(entry->point, point))
            return true;
    return false;
}

/* The base's own folders would go with whatever they are mounted on. */
static bool is_followed(const struct mount_entry *entry)
{
    return !path_own_folder(entry->point) && !path_is_within("/var/tmp", entry->point);
}

/* Container engines mount all day long, where the account cannot look. */
static bool is_visible(const struct mount_entry *entry)
{
    CLEANUP(freep) char *folder = is_followed(entry) ? path_parent(entry->point) : NULL;

    return folder && faccessat(AT_FDCWD, folder, X_OK, AT_EACCESS) == 0;
}

/* In the current namespace. With an id, only that very mount, and not one that lies on it. */
static int detach(int root, const char *point, int id, bool even_in_use)
{
    CLEANUP(freep) char *path = path_parent(point);
    CLEANUP(closep) int folder = identity_open_past_modes(root, path, O_PATH);
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int top = folder < 0 ? folder : identity_open(folder, basename(point), O_PATH);

    if (top < 0 || (id >= 0 && mount_id(top) != id))
        return top < 0 ? top : -EBUSY;
    closep(&top);
    return mount_detach(folder, basename(point), even_in_use);
}

/* A copy of the host's autofs is of no use, and nor is a stand-in of an earlier daemon's. */
static bool belongs(const struct follower *follower, const struct mount_entry *entry)
{
    if (!is_automount(entry))
        return mount_table_has(&follower->host, entry);
    return automount_is_ours(&follower->automounts, entry) &&
           has_automount_at(&follower->host, entry->point);
}

/* What lies on a mount that has to go, goes first. It is grafted again if it belongs. */
static void prune(struct follower *follower, const struct mount_table *mirror)
{
    int root = follower->stage->mirror_root;

    for (size_t i = mirror->count; i-- > 0;) {
        const struct mount_entry *entry = &mirror->entries[i];

        if (!is_followed(entry) || belongs(follower, entry))
            continue;
        while (detach(root, entry->point, entry->id, true) == -EBUSY &&
               detach(root, entry->point, -1, true) == 0)
            ;
        follower->version++;
        if (!is_automount(entry))
            list_take(&follower->lost, name_of(entry));
    }
}

/* Below an automount point, folders are made as they are needed. */
static int open_mount_point(int root, const char *point)
{
    CLEANUP(freep) char *path = path_parent(point);
    CLEANUP(closep) int folder = -1;
    int target = identity_open(root, point, O_PATH);

    if (target != -ENOENT)
        return target;
    folder = open_mount_point(root, path);
    if (folder >= 0 && automount_holds(folder)) {
        CLEANUP(identity_restore) struct identity before = identity_suspend();

        mkdirat(folder, basename(point), 0755);
    }
    return identity_open(root, point, O_PATH);
}

/* sshd and atd ask selinuxfs for the account's context, by writing. Its modes guard all else. */
static int copy_from_host(struct follower *follower, const struct mount_entry *entry, int source)
{
    const struct stage *stage = follower->stage;

    if (is_automount(entry))
        return automount_create(&follower->automounts, entry);
    if (mount_id(source) != entry->id || stage_enter(stage->host) < 0)
        return -ENOENT;
    return streq(entry->type, "selinuxfs") ? mount_copy_alone(source, MOUNT_PLAIN)
                                           : mirror_copy(stage, source);
}

/* A mount that has gone again, or that lies under another, is no loss. */
static int graft(struct follower *follower, const struct mount_entry *entry)
{
    const struct stage *stage = follower->stage;
    CLEANUP(closep) int source = identity_open(stage->host_root, entry->point, O_PATH);
    CLEANUP(closep) int target = open_mount_point(stage->mirror_root, entry->point);
    CLEANUP(closep)
    int mount = source < 0 || target < 0 ? -1 : copy_from_host(follower, entry, source);
    int result = stage_enter(stage->mirror);

    if (result == 0 && mount >= 0)
        mount_attach(mount, target);
    return result;
}

static int update_mirror(struct follower *follower, const struct list *visible)
{
    const struct stage *stage = follower->stage;
    STAGE_RETURN(stage);
    CLEANUP(mount_table_clear) struct mount_table mirror = {0};
    unsigned version = follower->version;
    int result = stage_enter(stage->mirror);

    if (result < 0 || (result = mount_table_read(stage->proc, &mirror)) < 0)
        return result;
    prune(follower, &mirror);
    if (version != follower->version && (result = mount_table_read(stage->proc, &mirror)) < 0)
        return result;
    MOUNT_TABLE_EACH (entry, &follower->host) {
        CLEANUP(freep) char *name = name_of(entry);

        if (!(is_automount(entry) ? has_automount_at(&mirror, entry->point)
                                  : mount_table_has(&mirror, entry)) &&
            list_has(visible, name) && (result = graft(follower, entry)) < 0)
            return result;
    }
    return 0;
}

/* The kernel lists mounts by age, and one that was moved can be older than the one below it. */
static int compare_points(const void *a, const void *b)
{
    const struct mount_entry *left = a, *right = b;
    int order = strcmp(left->point, right->point);

    return order != 0 ? order : is_automount(right) - is_automount(left);
}

int follow_anew(struct follower *follower)
{
    const struct stage *stage = follower->stage;
    STAGE_RETURN(stage);
    CLEANUP(mount_table_clear) struct mount_table base = {0};
    int result = stage_enter(stage->base);

    follower->behind = true;
    follower->version++;
    if (result < 0 || (result = mount_table_read(stage->proc, &base)) < 0)
        return result;
    MOUNT_TABLE_EACH (entry, &base)
        if (is_followed(entry))
            detach(stage->base_root, entry->point, -1, true);
    return 0;
}

int follow_host_mounts(struct follower *follower)
{
    CLEANUP(list_clear) struct list visible = {0};
    int result;

    if (poll(&(struct pollfd){follower->changes, POLLPRI}, 1, 0) != 0)
        follower->behind = true;
    if (!follower->behind)
        return 0;
    if ((result = mount_table_read(follower->stage->proc, &follower->host)) < 0)
        return result;
    qsort(follower->host.entries, follower->host.count, sizeof(struct mount_entry), compare_points);
    MOUNT_TABLE_EACH (entry, &follower->host)
        if (is_visible(entry))
            list_take(&visible, name_of(entry));
    follower->version += !list_equal(&visible, &follower->visible);
    if ((result = update_mirror(follower, &visible)) < 0)
        return result;
    list_move(&follower->visible, &visible);
    follower->behind = false;
    return 0;
}

/* Moves this process into the view, and gives a descriptor of its root. */
static int enter_view(int view)
{
    int result = stage_enter(view);

    return result < 0 ? result : identity_open(AT_FDCWD, ".", O_PATH);
}

/* A rule's own mount can look like the host's. */
static bool has_rule_at(const struct list *ruled, const char *point)
{
    for (size_t i = 0; i < ruled->count; i++)
        if (path_is_within(ruled->items[i], point))
            return true;
    return false;
}

int follow_release(const struct follower *follower, int view, struct list *lost,
                   const struct list *ruled)
{
    STAGE_RETURN(follower->stage);
    CLEANUP(mount_table_clear) struct mount_table table = {0};
    CLEANUP(list_clear) struct list in_use = {0};
    CLEANUP(closep) int root = enter_view(view);
    int result = root < 0 ? root : mount_table_read(follower->stage->proc, &table);

    for (size_t i = table.count; result == 0 && i-- > 0;) {
        const struct mount_entry *entry = &table.entries[i];
        CLEANUP(freep) char *name = name_of(entry);

        if (list_has(lost, name) && !mount_table_has(&follower->host, entry) &&
            !has_rule_at(ruled, entry->point) &&
            detach(root, entry->point, entry->id, false) == -EBUSY)
            result = list_add(&in_use, name);
    }
    if (result == 0)
        list_move(lost, &in_use);
    return result;
}

int follow_automount(const struct follower *follower, int view, const char *point)
{
    const struct stage *stage = follower->stage;
    STAGE_RETURN(stage);
    CLEANUP(closep) int source = identity_open(stage->mirror_root, point, O_PATH);
    CLEANUP(closep) int mount = -1, root = -1, target = -1;
    int result;

    if (source < 0 || (root = enter_view(view)) < 0)
        return source < 0 ? source : root;
    target = identity_open(root, point, O_PATH);
    if (target < 0 || !automount_holds(target))
        return 0;
    if ((result = stage_enter(stage->mirror)) < 0 ||
        (result = mount = mount_copy(source, MOUNT_READ_ONLY)) < 0 ||
        (result = stage_enter(view)) < 0 || (result = mount_attach(mount, target)) < 0)
        return result;
    return 1;
}

void follow_withdraw(const struct follower *follower, int view, const char *point)
{
    STAGE_RETURN(follower->stage);
    CLEANUP(closep) int root = enter_view(view);

    detach(root, point, -1, true);
}

void follow_add_news(const struct follower *follower, unsigned *known, struct wire_message *message)
{
    if (*known == follower->version)
        return;
    *known = follower->version;
    wire_add_bits(message, FIELD_MOUNTS, follower->version);
    MOUNT_TABLE_EACH (entry, &follower->host)
        if (mount_entry_is_foreign(entry))
            wire_add(message, FIELD_MOUNT, entry->point);
}

bool follow_shows_host_run(const struct follower *follower)
{
    CLEANUP(closep) int run = identity_open(follower->stage->host_root, "/run", O_PATH);
    const char *device = NULL;
    int id = mount_id(run);

    MOUNT_TABLE_EACH (entry, &follower->host)
        if (entry->id == id && streq(entry->point, "/run"))
            device = entry->device;
    MOUNT_TABLE_EACH (entry, &follower->host)
        if (!device || (streq(entry->device, device) && !streq(entry->point, "/run") &&
                        streq(entry->root, "/")))
            return true;
    return false;
}
