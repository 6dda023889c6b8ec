#include "agent/log/intake.h"

#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/signalfd.h>

struct channel {
    LIST_ENTRY(channel) links;
    int fd;
    char *path, *part; /* the latter is the file of a record that has begun to come, or NULL */
    struct queue_head grant;
    struct log_entry *next; /* its record that waits for a number */
    uint64_t retry_at;      /* after the queue had no room */

    /* No record is older than `floor`. `taken` counts the bytes since the time `mark`. */
    uint64_t floor, mark, taken;
};

static LIST_HEAD(, channel) channels;
static size_t n_channels;
static struct entries *waiting, *numbered;
static int changes, signals;

static void add_channel(const char *path, const char *name)
{
    CLEANUP(freep) struct channel *channel = allocate(1, sizeof(*channel));
    const struct channel *known;
    char *account;

    LIST_FOREACH (known, &channels, links)
        if (streq(known->path, path))
            return;
    if (!strchr(name, '.') || (channel->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
        return;
    /* poll() tells of a pipe's end only after a writer that came later than the reader. */
    close(open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    channel->grant.events = strtoull(strchr(name, '.') + 1, &account, 16);
    snprintf(channel->grant.account, sizeof(channel->grant.account), "%s", account + !!*account);
    channel->path = copy_text(path);
    for (const char *const *folder = queue_folders; *folder && !channel->part; folder++)
        if (access(channel->part = text_format("%s/%c%s", *folder, QUEUE_PART, name + 1), F_OK) < 0)
            free(take_ptr(&channel->part));
    LIST_INSERT_HEAD(&channels, channel, links);
    n_channels++;
    take_ptr(&channel);
}

/* The writer of half a record was never told that it had been taken. */
static void end_channel(struct channel *channel)
{
    LIST_REMOVE(channel, links);
    n_channels--;
    if (channel->part)
        unlink(channel->part);
    unlink(channel->path);
    close(channel->fd);
    free(channel->part);
    free(channel->path);
    free(channel);
}

/*
 * splice() moves bytes in one step, so each is either in the pipe or in the file. Gives 0 once the
 * file holds a whole record. A frame that is too large gets no texts, and so is refused.
 */
static int fill_part(const struct channel *channel)
{
    CLEANUP(closep) int fd = open(channel->part, O_RDWR | O_CLOEXEC);
    const off_t start = offsetof(struct queue_head, frame);

    /* A predecessor may have been killed before it wrote the grant. */
    if (fd < 0 || pwrite(fd, &channel->grant, start, 0) != start)
        return -EIO;
    for (loff_t end = lseek(fd, 0, SEEK_END);;) {
        struct queue_frame frame;
        loff_t whole = sizeof(struct queue_head);
        ssize_t moved;

        if (pread(fd, &frame, sizeof(frame), start) == sizeof(frame)) {
            if (frame.size > QUEUE_CHANNEL_RECORD_MAX)
                return pwrite(fd, &(uint32_t){0}, sizeof(frame.size), start) < 0 ? -errno : 0;
            whole += frame.size;
        }
        if (end >= whole)
            return 0;
        if ((moved = splice(channel->fd, NULL, fd, &end, whole - end, SPLICE_F_NONBLOCK)) <= 0)
            return moved == 0 ? -EPIPE : -errno;
    }
}

/* Gives the channel's next record a file of its own. */
static int take_record(struct channel *channel, char **path)
{
    CLEANUP(freep) char *name = text_format("%c%s", QUEUE_PART, basename(channel->path) + 1);
    int result;

    if (!channel->part && !(channel->part = queue_create(name, &channel->grant, 1)))
        return -ENOSPC;
    if ((result = fill_part(channel)) < 0)
        return result;
    *path = text_format("%.*s%c%" PRIu64, (int)(basename(channel->part) - channel->part),
                        channel->part, QUEUE_TAKEN, clock_now(CLOCK_MONOTONIC));
    if (rename(channel->part, *path) < 0)
        return -errno;
    free(take_ptr(&channel->part));
    return 0;
}

static int pull(struct channel *channel)
{
    CLEANUP(freep) char *path = NULL;
    int result = take_record(channel, &path);
    struct log_entry *entry = result < 0 ? NULL : entry_load(path);

    if (!entry)
        return result < 0 ? result : -EIO;
    /*
     * A false stamp must not keep the account's other records waiting for good. What follows a
     * whole pipe's worth of bytes was written after the first of them had been taken.
     */
    entry->head.frame.stamp = MAX(entry->head.frame.stamp, channel->floor);
    if ((channel->taken += sizeof(entry->head.frame) + entry->head.frame.size) >
        QUEUE_CHANNEL_SIZE) {
        channel->floor = channel->mark;
        channel->mark = clock_now(CLOCK_MONOTONIC);
        channel->taken = 0;
    }
    entry->source = &channel->next;
    entry_insert(waiting, channel->next = entry);
    return 0;
}

static void admit(const char *folder, const char *name)
{
    CLEANUP(freep) char *path = text_format("%s/%s", folder, name);
    struct log_entry *entry;

    if (*name == QUEUE_CHANNEL)
        add_channel(path, name);
    else if ((*name == QUEUE_RECORD || *name == QUEUE_TAKEN || *name == QUEUE_NUMBERED) &&
             (entry = entry_load(path)))
        entry_insert(entry->head.link.number ? numbered : waiting, entry);
}

/* The watches are numbered as the folders are, from 1. After an overflow, a successor reads those.
 */
static int read_changes(void)
{
    _Alignas(struct inotify_event) char buffer[4096];
    const struct inotify_event *event;
    ssize_t length;

    while ((length = read(changes, buffer, sizeof(buffer))) > 0)
        for (char *at = buffer; at < buffer + length; at += sizeof(*event) + event->len) {
            event = (const struct inotify_event *)at;
            if (event->mask & IN_Q_OVERFLOW)
                return -EOVERFLOW;
            if (event->len > 0 && (*event->name == QUEUE_RECORD || *event->name == QUEUE_CHANNEL))
                admit(queue_folders[event->wd - 1], event->name);
        }
    return 0;
}

int intake_wait(uint64_t until)
{
    CLEANUP(freep) struct pollfd *sources = allocate(n_channels + 2, sizeof(*sources));
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    struct channel *channel, *following;
    struct signalfd_siginfo signal;
    size_t n = 2;
    int result;

    sources[0] = (struct pollfd){changes, POLLIN};
    sources[1] = (struct pollfd){signals, POLLIN};
    LIST_FOREACH (channel, &channels, links) {
        sources[n++] =
            (struct pollfd){channel->next || now < channel->retry_at ? -1 : channel->fd, POLLIN};
        until = now < channel->retry_at ? MIN(until, channel->retry_at) : until;
    }
    poll(sources, n, until == UINT64_MAX ? -1 : until <= now ? 0 : (int)((until - now) / 1000 + 1));
    for (n = 2, channel = LIST_FIRST(&channels); channel; channel = following, n++) {
        following = LIST_NEXT(channel, links);
        if (!sources[n].revents && !(channel->part && sources[n].fd >= 0))
            continue;
        if ((result = pull(channel)) == -EPIPE)
            end_channel(channel);
        else if (result < 0 && result != -EAGAIN)
            channel->retry_at = clock_now(CLOCK_MONOTONIC) + SECOND;
    }
    if (sources[0].revents && (result = read_changes()) < 0)
        return result;
    return sources[1].revents && read(signals, &signal, sizeof(signal)) > 0;
}

bool intake_has_channels(void)
{
    return n_channels > 0;
}

bool intake_has_news(void)
{
    return poll(&(struct pollfd){changes, POLLIN}, 1, 0) > 0;
}

void intake_drain(void)
{
    struct channel *channel;

    LIST_FOREACH (channel, &channels, links)
        for (uint64_t left = QUEUE_CHANNEL_SIZE; left > 0 && pull(channel) == 0;)
            left -= MIN(left, sizeof(struct queue_frame) + channel->next->head.frame.size);
}

int intake_open(struct entries *to_number, struct entries *to_keep, int lock)
{
    CLEANUP(freep) int *own = NULL;
    const struct channel *channel;
    sigset_t ending;
    size_t n = 0;

    waiting = to_number;
    numbered = to_keep;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    queue_make_folders();
    if ((changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0 ||
        (signals = signalfd(-1, &ending, SFD_CLOEXEC)) < 0)
        return -errno;
    for (const char *const *folder = queue_folders; *folder; folder++) {
        int watch = inotify_add_watch(changes, *folder, IN_MOVED_TO);
        CLEANUP(closedirp) DIR *list = watch < 0 ? NULL : opendir(*folder);

        if (!list && folder == queue_folders)
            return -errno;
        for (const struct dirent *file; list && (file = readdir(list));)
            admit(*folder, file->d_name);
    }
    own = allocate(n_channels + 3, sizeof(*own));
    LIST_FOREACH (channel, &channels, links)
        own[n++] = channel->fd;
    memcpy(own + n, (int[]){lock, signals, changes}, 3 * sizeof(*own));
    process_close_others(STDERR_FILENO + 1, own, n + 3);
    return 0;
}
