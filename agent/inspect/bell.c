#include "agent/inspect/bell.h"

#include "agent/inspect/holder.h"
#include "agent/lib/host_sockets.h"
#include "agent/lib/path.h"
#include "agent/lib/watch.h"

#include <fcntl.h>
#include <libmount.h>
#include <poll.h>
#include <pthread.h>

#define MOUNTS "/proc/self/mountinfo"
#define REST_MILLISECONDS 400
#define READS_MAX 256

/* Nothing can be bound in the first kind. The second can be marked without asking a server. */
#define SOCKETLESS \
    "autofs,binfmt_misc,bpf,cgroup,cgroup2,debugfs,devpts,exfat,mqueue,nfsd,nsfs,proc,rpc_pipefs," \
    "sysfs,tracefs,vfat"
#define LOCAL "btrfs,devtmpfs,ext2,ext3,ext4,f2fs,tmpfs,xfs,zfs"

/* An overlay takes no mark, but makes its files in its upper folder. */
static bool add_point(struct libmnt_fs *mount, struct list *points)
{
    const char *point = mnt_fs_get_target(mount), *options = mnt_fs_get_fs_options(mount);
    char *upper;
    size_t length;

    if (path_own_folder(point) || path_is_within(point, "/sys") ||
        mnt_fs_match_fstype(mount, SOCKETLESS))
        return true;
    if (mnt_fs_match_fstype(mount, LOCAL))
        return list_add(points, point) == 0;
    if (mnt_fs_match_fstype(mount, "overlay") &&
        mnt_optstr_get_option(options, "upperdir", &upper, &length) == 0)
        return list_take(points, must(strndup(upper, length))) == 0;
    return mnt_fs_match_fstype(mount, "erofs,iso9660,overlay,squashfs");
}

/* Gives whether an event will tell of every new file. */
static bool mark_all(void)
{
    struct libmnt_table *mounts = mnt_new_table_from_file(MOUNTS);
    struct libmnt_iter *place = must(mnt_new_iter(MNT_ITER_FORWARD));
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(list_clear) struct list points = {0};
    bool hears = mounts;

    for (struct libmnt_fs *mount; hears && mnt_table_next_fs(mounts, place, &mount) == 0;)
        hears = add_point(mount, &points);
    mnt_free_iter(place);
    mnt_unref_table(mounts);
    for (size_t i = 0; hears && i < points.count; i++)
        hears = holder_ask_name(HOLD_MARK, points.items[i], &answer) == 0;
    return hears;
}

static bool ring(void)
{
    return lseek(WATCH_BELL_FD, 0, SEEK_SET) == 0 && write(WATCH_BELL_FD, "\n", 1) == 1;
}

static bool set_lock(short type)
{
    return fcntl(WATCH_BELL_FD, F_SETLK, &(struct flock){type}) == 0;
}

/* Gives whether there was an event. The bound is for a host that makes files faster. */
static bool drain(void)
{
    char events[16384];
    unsigned reads = 0;

    while (reads < READS_MAX && read(WATCH_GROUP_FD, events, sizeof(events)) > 0)
        reads++;
    return reads > 0;
}

/* Both lists are sorted. */
static bool has_new(const struct list *now, const struct list *known)
{
    for (size_t i = 0, at = 0; i < now->count; i++) {
        while (at < known->count && strcmp(known->items[at], now->items[i]) < 0)
            at++;
        if (!path_own_folder(now->items[i]) &&
            (at == known->count || !streq(known->items[at], now->items[i])))
            return true;
    }
    return false;
}

/*
 * Returns when the mounts have changed, or on a failure. A socket has its file a moment before its
 * name, so a second look follows each event. The rest between the two lets events merge.
 */
static void follow(int mounts)
{
    struct pollfd sources[] = {{mounts, POLLPRI}, {WATCH_GROUP_FD, POLLIN}};
    CLEANUP(list_clear) struct list known = {0};

    while (!sources[0].revents) {
        CLEANUP(list_clear) struct list now = {0};
        bool rests = drain();

        if (host_sockets_list(&now, true) < 0 || (has_new(&now, &known) && !ring()) ||
            poll(sources, rests ? 1 : 2, rests ? REST_MILLISECONDS : -1) < 0)
            return;
        list_move(&known, &now);
    }
}

static void *keep(void *unused)
{
    struct pollfd mounts = {open(MOUNTS, O_RDONLY | O_CLOEXEC), POLLPRI};

    while (mounts.fd >= 0) {
        if (mark_all() && set_lock(F_WRLCK) && ring())
            follow(mounts.fd);
        else
            poll(&mounts, 1, -1);
        /* Its end closes the file, which rings too. */
        if (!set_lock(F_UNLCK) || !ring())
            break;
        poll(NULL, 0, REST_MILLISECONDS);
    }
    close(WATCH_BELL_FD);
    return NULL;
}

void bell_start(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, keep, NULL);
}
