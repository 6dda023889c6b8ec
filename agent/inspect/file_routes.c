#include "agent/inspect/file_routes.h"

#include "agent/inspect/loop.h"
#include "agent/lib/path.h"
#include "agent/lib/recorder_protocol.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define ORPHANS_KEPT 256
#define LEAVES UINT64_MAX /* in place of a time */

struct route {
    LIST_ENTRY(route) link;
    uid_t uid;
    struct wire_message order;
    uint64_t since;
    struct source stream;
    char *packet; /* NULL while nothing is gathered */
    size_t size;
    bool is_full;                   /* the stream has refused a packet, and has had no room since */
    bool has_ended;                 /* it stays only until it can be told of that loss */
    uint64_t asked, taken, reached; /* the recorder's latest time, at each stage; or 0 */
    size_t n_orphans;               /* that it has been told of */
};

static LIST_HEAD(, route) routes;
static size_t n_routes;
static bool has_requests, has_packets;

/*
 * Those of ended processes, which may be any user's. Telling every account would wake them all. So
 * they are kept for one that has a folder deleted, as it must if they are its own.
 */
static struct file_note orphans[ORPHANS_KEPT];
static size_t n_orphans, n_orphans_told;

static void flush(struct route *route)
{
    if (route->size > 0 && send(route->stream.fd, route->packet, route->size, MSG_NOSIGNAL) < 0) {
        route->is_full = true;
        loop_await(&route->stream, EPOLLIN | EPOLLOUT);
    }
    free(take_ptr(&route->packet));
    route->size = 0;
}

static void add(struct route *route, struct file_note note, const char *path)
{
    size_t length = strlen(path) + 1;

    if (route->size + sizeof(note) + length > FILE_PACKET_MAX)
        flush(route);
    if (route->is_full)
        return;
    if (!route->packet)
        route->packet = must(malloc(FILE_PACKET_MAX));
    memcpy(route->packet + route->size, &note, sizeof(note));
    memcpy(route->packet + route->size + sizeof(note), path, length);
    route->size += sizeof(note) + length;
    has_packets = true;
}

static void route_free(struct route *route)
{
    LIST_REMOVE(route, link);
    n_routes--;
    loop_close(&route->stream);
    wire_clear(&route->order);
    free(route);
}

static void route_end(struct route *route)
{
    flush(route);
    route->has_ended = true;
    route->asked = route->taken = 0;
    if (!route->is_full || loop_await(&route->stream, EPOLLOUT) < 0)
        route_free(route);
}

static void take_room(struct route *route)
{
    route->is_full = false;
    loop_await(&route->stream, EPOLLIN);
    add(route, (struct file_note){.type = NOTE_DROPPED}, "");
    add(route, (struct file_note){route->reached, .type = NOTE_REACHED}, "");
    flush(route);
}

static void on_stream(void *data)
{
    struct route *route = data;
    uint64_t time = 0;
    ssize_t size;

    if (route->has_ended) {
        take_room(route);
        route_free(route);
    } else if ((size = recv(route->stream.fd, &time, sizeof(time), 0)) >= 0 || errno != EAGAIN) {
        route->asked = size > 0 ? MAX(route->asked, time) : LEAVES;
        has_requests = true;
        /* Its end would stay readable. */
        if (size <= 0)
            loop_await(&route->stream, EPOLLONESHOT);
    } else if (route->is_full) {
        take_room(route);
    }
}

void routes_add(struct wire_message *watch)
{
    struct route *route = allocate(1, sizeof(*route)), *old;

    *route = (struct route){.uid = watch->header.account,
                            .since = wire_get_bits(watch, RECORDER_SINCE),
                            .stream = {take_fd(&watch->fds[0]), on_stream, route},
                            .n_orphans = n_orphans};
    route->order = *watch;
    *watch = (struct wire_message){0};
    LIST_FOREACH (old, &routes, link)
        if (old->uid == route->uid && !old->has_ended) {
            route->since = old->since;
            route->n_orphans = old->n_orphans;
            route_end(old);
            break;
        }
    LIST_INSERT_HEAD(&routes, route, link);
    n_routes++;
    if (loop_await(&route->stream, EPOLLIN) < 0)
        _exit(EXIT_FAILURE);
}

size_t routes_count(void)
{
    return n_routes;
}

void routes_list_points(struct list *points)
{
    const struct route *route;

    LIST_FOREACH (route, &routes, link)
        WIRE_EACH (point, &route->order, RECORDER_POINT)
            list_add(points, point);
    list_sort(points);
}

static bool is_for(const struct route *route, uid_t uid)
{
    return uid == ROUTES_ANYONE || uid == route->uid;
}

bool routes_have(uid_t uid)
{
    const struct route *route;

    LIST_FOREACH (route, &routes, link)
        if (is_for(route, uid))
            return true;
    return false;
}

static const char *find_path(const struct route *route, const struct list *paths, uint16_t *length)
{
    for (size_t i = 0; i < paths->count; i++)
        WIRE_EACH (root, &route->order, RECORDER_ROOT)
            if (path_is_within(paths->items[i], root)) {
                *length = strlen(root);
                return paths->items[i];
            }
    return NULL;
}

const char *routes_find(uid_t uid, const struct list *paths)
{
    const struct route *route;
    const char *path;

    LIST_FOREACH (route, &routes, link)
        if (is_for(route, uid) && (path = find_path(route, paths, &(uint16_t){0})))
            return path;
    return NULL;
}

bool routes_have_root_in(const struct list *folders)
{
    const struct route *route;

    LIST_FOREACH (route, &routes, link)
        WIRE_EACH (root, &route->order, RECORDER_ROOT)
            for (size_t i = 0; i < folders->count; i++)
                if (path_is_within(root, folders->items[i]))
                    return true;
    return false;
}

static void tell_orphans(struct route *route)
{
    for (size_t i = MAX(route->n_orphans, n_orphans - MIN(n_orphans, ORPHANS_KEPT)); i < n_orphans;
         i++)
        add(route, orphans[i % ORPHANS_KEPT], "");
    route->n_orphans = n_orphans_told = n_orphans;
}

void routes_send(uid_t uid, struct file_note note, const struct list *paths)
{
    bool is_by_time = note.type == NOTE_MAPPED || note.type == NOTE_DOUBTFUL;
    struct route *route;
    const char *path;

    LIST_FOREACH (route, &routes, link) {
        if (!is_for(route, uid) || (is_by_time && note.number < route->since) ||
            !(path = find_path(route, paths, &note.root_length)))
            continue;
        if (note.is_folder && note.kind == CHANGE_DELETE)
            tell_orphans(route);
        add(route, note, path);
    }
}

void routes_send_orphan(uid_t uid, struct file_note note)
{
    struct file_note *last = &orphans[(n_orphans - 1) % ORPHANS_KEPT];
    struct route *route;

    note.type = NOTE_ORPHANS;
    note.number = 1;
    if (uid != ROUTES_ANYONE) {
        LIST_FOREACH (route, &routes, link)
            if (route->uid == uid)
                add(route, note, "");
    } else if (n_orphans > n_orphans_told && last->process == note.process) {
        last->number++;
    } else {
        orphans[n_orphans++ % ORPHANS_KEPT] = note;
    }
}

/* A broker lifts all mutes once it has named its roots, so an older one has hidden nothing. */
void routes_send_gap(const struct list *paths, uint64_t since)
{
    struct route *route;
    const char *path;

    LIST_FOREACH (route, &routes, link)
        if (wire_get_bits(&route->order, RECORDER_SINCE) <= since &&
            (path = find_path(route, paths, &(uint16_t){0})))
            add(route, (struct file_note){.type = NOTE_GAP}, path);
}

void routes_send_overflow(void)
{
    struct route *route;

    LIST_FOREACH (route, &routes, link)
        add(route, (struct file_note){.type = NOTE_OVERFLOW}, "");
}

void routes_flush(void)
{
    struct route *route;

    if (has_packets)
        LIST_FOREACH (route, &routes, link)
            flush(route);
    has_packets = false;
}

bool routes_take_requests(void)
{
    struct route *route;

    if (!has_requests)
        return false;
    has_requests = false;
    LIST_FOREACH (route, &routes, link)
        route->taken = route->asked;
    return true;
}

void routes_answer_requests(void)
{
    for (struct route *route = LIST_FIRST(&routes), *next; route; route = next) {
        next = LIST_NEXT(route, link);
        if (route->taken == LEAVES) {
            route_end(route);
        } else if (route->taken > 0) {
            add(route, (struct file_note){route->reached = route->taken, .type = NOTE_REACHED}, "");
            route->asked = route->asked == route->taken ? 0 : route->asked;
            route->taken = 0;
        }
    }
}
