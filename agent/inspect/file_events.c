#include "agent/inspect/file_events.h"

#include "agent/inspect/file_history.h"
#include "agent/inspect/file_mutes.h"
#include "agent/inspect/file_names.h"
#include "agent/inspect/file_routes.h"
#include "agent/inspect/proc.h"
#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#define BUSY_EVENTS 64 /* in a row that bring no new process */
#define READS_MAX 256
#define SUSPECTS_MAX 64
#define MUTE_EVERY 8          /* repeated writes */
#define MUTE_FOLDER_AFTER 128 /* events in a row, of one read */

/* A file with a new time that no event explains, unless the event is yet to be read. */
struct suspect {
    uid_t uid;
    struct file_note note;
    struct list paths;
    struct trace *trace;
    uint64_t key;
};

static struct history history;

static struct {
    struct suspect suspects[SUSPECTS_MAX];
    size_t n_suspects;
    struct file_note sender; /* of the last event */
    uid_t uid;
    bool is_wanted;
    bool is_stale; /* from one read to the next, a process may have changed its user */
    unsigned run;  /* of events that count towards BUSY_EVENTS */
    const struct fanotify_event_info_fid *folder; /* of the last event of this read */
    size_t n_in_folder;
} the;

static void judge_suspects(size_t count)
{
    for (struct suspect *one = the.suspects; one < the.suspects + count; one++) {
        if (one->trace->key != one->key || one->trace->changed_at < one->note.number) {
            routes_send(one->uid, one->note, &one->paths);
            one->trace->changed_at = MAX(one->trace->changed_at, one->note.number);
        }
        list_clear(&one->paths);
    }
    the.n_suspects -= count;
    memmove(the.suspects, the.suspects + count, the.n_suspects * sizeof(*the.suspects));
}

/* A write through a mapping raises no event, but it sets the file's time. */
static void suspect_mapping(const char *path, const struct list *paths, struct trace *trace)
{
    struct file_facts file;
    struct suspect *one;

    if (!names_examine(path, &file) || !S_ISREG(file.mode) || file.written <= trace->changed_at ||
        file.written > file.changed)
        return;
    if (the.n_suspects == SUSPECTS_MAX)
        judge_suspects(1);
    one = &the.suspects[the.n_suspects++];
    *one = (struct suspect){the.uid, the.sender, .trace = trace, trace->key};
    one->note.type = trace->has_displaced ? NOTE_DOUBTFUL : NOTE_MAPPED;
    one->note.kind = CHANGE_WRITE;
    one->note.number = file.written;
    for (size_t i = 0; i < paths->count; i++)
        list_add(&one->paths, paths->items[i]);
}

/* The kernel calls a file from O_TMPFILE "#" and its inode's number, even once it has a name. */
static bool is_made_up(const char *name)
{
    return *name == '#' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
}

/* One event may stand for several, in no known order. */
static void send_changes(uint64_t mask, const struct list *folders, const char *name,
                         struct trace *trace)
{
    static const struct {
        uint64_t mask;
        enum change_kind kind;
    } kinds[] = {{FAN_CREATE, CHANGE_CREATE},
                 {FAN_MODIFY, CHANGE_WRITE},
                 {FAN_ATTRIB, CHANGE_ATTRIBUTES},
                 {FAN_MOVE, CHANGE_RENAME},
                 {FAN_DELETE, CHANGE_DELETE}};
    CLEANUP(list_clear) struct list paths = {0};
    struct file_note note = the.sender;
    struct file_facts file;
    const char *path;

    names_join(folders, name, &paths);
    if (!(path = routes_find(the.uid, &paths)))
        return;
    note.is_folder = (mask & FAN_ONDIR) != 0;
    if (trace && (mask & FAN_CLOSE_WRITE))
        suspect_mapping(path, &paths, trace);
    if ((mask & (FAN_MODIFY | FAN_ATTRIB)) && !(mask & (FAN_CREATE | FAN_MOVE | FAN_DELETE))) {
        if (names_examine(path, &file)) {
            mask &= ~(S_ISFIFO(file.mode) ? FAN_MODIFY : 0);
        } else if (is_made_up(name)) {
            note.type = NOTE_NAMELESS;
            note.is_folder = true;
            mask &= FAN_MODIFY;
        }
    }
    for (size_t i = 0; i < COUNT(kinds); i++) {
        note.kind = kinds[i].kind;
        if (mask & kinds[i].mask)
            routes_send(the.uid, note, note.type == NOTE_NAMELESS ? folders : &paths);
    }
}

/* The kernel gives 0 for a process of another PID namespace. */
static void identify(pid_t pid)
{
    pid_t process;

    the.sender = (struct file_note){.process = pid};
    the.sender.was_alive = pid > 0 && proc_family(pid, &process, &the.sender.parent, &the.uid) == 0;
    the.uid = the.sender.was_alive ? the.uid : ROUTES_ANYONE;
    the.is_wanted = pid > 0 && routes_have(the.uid);
    the.is_stale = false;
    proc_forget();
}

static void count_in_folder(const struct fanotify_event_info_fid *info)
{
    size_t size = names_id_size(info);
    bool is_same = the.folder && names_id_size(the.folder) == size &&
                   memcmp(&the.folder->fsid, &info->fsid, size) == 0;

    the.n_in_folder = is_same ? the.n_in_folder + 1 : 1;
    the.folder = info;
}

static void take_event(const struct fanotify_event_metadata *event,
                       const struct fanotify_event_info_fid *info, uint64_t now)
{
    const struct file_handle *handle = (const struct file_handle *)info->handle;
    const char *name = (const char *)handle->f_handle + handle->handle_bytes;
    const struct list *folders;
    uint64_t mask = event->mask;
    struct trace *trace = NULL;

    if (info->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME ||
        handle->handle_bytes > MAX_HANDLE_SZ)
        return;
    count_in_folder(info);
    if (!(mask & FAN_ONDIR))
        mask = history_sift(trace = history_find(&history, &info->fsid, names_id_size(info), name),
                            mask, event->pid, now);
    else if (mask & FAN_MODIFY) /* only its time can be meant */
        mask ^= FAN_MODIFY | (~mask & FAN_ATTRIB);
    if ((mask & FAN_ONDIR) && (mask & FAN_MOVE))
        names_forget();
    if (mask & FAN_MOVED_TO) /* perhaps into a root */
        mutes_lift();
    if (trace && mask == 0 && event->mask == FAN_MODIFY && trace->repeats % MUTE_EVERY == 1)
        mutes_add_file(info, name);
    the.run = mask == 0 || event->pid == the.sender.process ? the.run + 1 : 0;
    if (mask == 0)
        return;
    if (event->pid != the.sender.process || the.is_stale)
        identify(event->pid);
    if (!the.is_wanted || !(folders = names_of_folder(info)))
        return;
    /* The deletion of the topmost folder that has gone is an event in one that is still there. */
    if (folders->count == 0 && (mask & (FAN_CREATE | FAN_MODIFY | FAN_MOVE)))
        routes_send_orphan(the.uid, the.sender);
    send_changes(mask, folders, name, trace);
}

/* A move may be among the events that are lost. */
static void take_overflow(void)
{
    names_forget();
    mutes_lift();
    routes_send_overflow();
}

bool events_read(void (*meanwhile)(void))
{
    static _Alignas(uint64_t) char bytes[64 << 10];
    ssize_t size = read(RECORDER_GROUP_FD, bytes, sizeof(bytes));
    uint64_t now = clock_now(CLOCK_REALTIME);
    bool is_full = size > (ssize_t)sizeof(bytes) / 2;
    size_t n_earlier = the.n_suspects;
    struct fanotify_event_metadata event;

    meanwhile();
    the.is_stale = true;
    the.folder = NULL;
    for (ssize_t at = 0; at < size; at += event.event_len) {
        memcpy(&event, bytes + at, sizeof(event));
        if (event.mask & FAN_Q_OVERFLOW)
            take_overflow();
        else
            take_event(&event,
                       (const struct fanotify_event_info_fid *)(bytes + at + event.metadata_len),
                       now);
    }
    /* Only with the queue read out is that folder likely to be still in use. */
    if (!is_full && the.folder && the.n_in_folder >= MUTE_FOLDER_AFTER)
        mutes_add_folder(the.folder);
    if (!is_full)
        judge_suspects(MIN(n_earlier, the.n_suspects));
    routes_flush();
    return is_full || the.n_suspects > 0;
}

void events_drain(void (*meanwhile)(void))
{
    for (int i = 0; i < READS_MAX && events_read(meanwhile); i++)
        continue;
    judge_suspects(the.n_suspects);
    the.run = 0;
}

bool events_are_monotonous(void)
{
    return the.run >= BUSY_EVENTS;
}
