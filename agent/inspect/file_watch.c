#include "agent/inspect/file_watch.h"

#include "agent/inspect/file_folds.h"
#include "agent/inspect/loop.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define FLUSH_AFTER (2 * SECOND)
#define ORPHANS_MAX 65536 /* in one note */

struct stream {
    struct source source;
    ino_t id;
    STAILQ_ENTRY(stream) link;
};

/* Only the first is in the loop. */
static STAILQ_HEAD(, stream) streams = STAILQ_HEAD_INITIALIZER(streams);

static struct {
    struct folds *folds;
    uint64_t flush_at, wanted, reached;
    struct owner owner; /* of the last note of this packet */
    enum owner_kind owner_kind;
} the;

static void flush(void)
{
    if (the.folds)
        folds_flush(the.folds);
    the.flush_at = 0;
}

static void lose(const struct owner *owner, const char *reason)
{
    folds_add(the.folds, &(struct change){CHANGE_LOST, .owner = owner, .reason = reason});
}

/* Where the file reader has seen the process alive, its word is the older and so the better. */
static enum owner_kind find_owner(const struct file_note *note)
{
    if (note->process != the.owner.process) {
        the.owner_kind = owners_find(note->process, &the.owner);
        the.owner.process = note->process;
    }
    if (note->was_alive && the.owner_kind != OWNER_ACCOUNT) {
        owners_find_ended(note->process, note->parent, &the.owner);
        the.owner_kind = OWNER_ACCOUNT;
    }
    return the.owner_kind;
}

static void take_change(const struct file_note *note, const char *path)
{
    struct change change = {note->kind, path, note->root_length, note->is_folder, &the.owner};
    enum owner_kind whose = find_owner(note);

    if (whose == OWNER_OTHER || *path != '/' || note->kind >= CHANGE_LOST ||
        note->root_length > strlen(path) ||
        (note->type == NOTE_DOUBTFUL && note->number < the.owner.since))
        return;
    if (whose == OWNER_UNKNOWN)
        change.reason = "its process had ended, and may have been another user's";
    else if (note->type == NOTE_NAMELESS)
        change.reason = "the file had no name";
    folds_add(the.folds, &change);
}

static void take_note(const struct file_note *note, const char *path)
{
    switch (note->type) {
    case NOTE_ORPHANS:
        for (uint64_t i = MIN(note->number, ORPHANS_MAX);
             i > 0 && find_owner(note) == OWNER_ACCOUNT; i--)
            lose(&the.owner, "their folder was gone before it could be named");
        break;
    case NOTE_GAP:
        records_write_file(&(struct file_report){
            "lost", path, .reason = "the folder was muted when it came into a root", .count = 1});
        break;
    case NOTE_OVERFLOW:
        lose(&(struct owner){0}, "the kernel's queue ran over, this many times");
        break;
    case NOTE_DROPPED:
        lose(&(struct owner){0}, "the recorder's queue ran over, this many times");
        break;
    case NOTE_REACHED:
        the.reached = MAX(the.reached, note->number);
        flush();
        break;
    default:
        take_change(note, path);
    }
}

static void take_packet(const char *bytes, size_t size)
{
    struct file_note note;

    if (!the.folds) {
        the.folds = allocate(1, sizeof(*the.folds));
        the.folds->emit = records_write_file;
    }
    the.owner.process = 0;
    the.owner_kind = OWNER_OTHER;
    for (size_t at = 0; at + sizeof(note) < size && bytes[size - 1] == '\0';) {
        const char *path = bytes + at + sizeof(note);

        memcpy(&note, bytes + at, sizeof(note));
        take_note(&note, path);
        at += sizeof(note) + strlen(path) + 1;
    }
    if (the.folds->count > 0 && the.flush_at == 0)
        the.flush_at = clock_now(CLOCK_MONOTONIC) + FLUSH_AFTER;
}

/* If there is no room, the file reader has requests to read, and a later one stands in. */
static void ask_to_catch_up(const struct stream *stream)
{
    if (stream && the.wanted > the.reached)
        send(stream->source.fd, &the.wanted, sizeof(the.wanted), MSG_NOSIGNAL);
}

static void begin_first(void)
{
    struct stream *first = STAILQ_FIRST(&streams);

    if (first && loop_await(&first->source, EPOLLIN) < 0)
        _exit(EXIT_FAILURE);
    ask_to_catch_up(first);
}

/* ECONNRESET only says that a request was left unread. Packets may follow it. */
static void on_packet(void *data)
{
    static char bytes[FILE_PACKET_MAX];
    struct stream *stream = data;
    ssize_t size = recv(stream->source.fd, bytes, sizeof(bytes), 0);

    if (size > 0)
        take_packet(bytes, size);
    if (size > 0 || (size < 0 && (errno == EAGAIN || errno == ECONNRESET)))
        return;
    STAILQ_REMOVE_HEAD(&streams, link);
    loop_close(&stream->source);
    free(stream);
    flush();
    if (STAILQ_EMPTY(&streams) && the.folds) {
        folds_clear(the.folds);
        free(take_ptr(&the.folds));
    }
    begin_first();
}

/* A broker that has lost a recorder may hand the next one the same stream twice. */
void file_watch_set(int fd)
{
    struct stat status = {0};
    struct stream *stream;

    fstat(fd, &status);
    STAILQ_FOREACH(stream, &streams, link)
    {
        if (stream->id == status.st_ino)
            closep(&fd);
        else
            shutdown(stream->source.fd, SHUT_WR);
    }
    if (fd < 0)
        return;
    stream = allocate(1, sizeof(*stream));
    *stream = (struct stream){{fd, on_packet, stream}, status.st_ino};
    STAILQ_INSERT_TAIL(&streams, stream, link);
    if (stream == STAILQ_FIRST(&streams))
        begin_first();
}

bool file_watch_is_on(void)
{
    return !STAILQ_EMPTY(&streams);
}

uint64_t file_watch_catch_up(void)
{
    the.wanted = clock_now(CLOCK_MONOTONIC);
    ask_to_catch_up(STAILQ_FIRST(&streams));
    return the.wanted;
}

bool file_watch_has_reached(uint64_t time)
{
    return !file_watch_is_on() || the.reached >= time;
}

uint64_t file_watch_due(void)
{
    return the.flush_at;
}

void file_watch_run(void)
{
    if (the.flush_at > 0 && clock_now(CLOCK_MONOTONIC) >= the.flush_at)
        flush();
}
