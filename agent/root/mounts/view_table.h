/*
 * An account's views. A view is a copy of the mirror, with the operations that the
 * planner has asked for and the ceiling allows.
 *
 * The caller is single-threaded, and lives in the host's namespaces with the account's
 * supplementary groups. Calls may block on the account's files. *error is one line that the caller
 * frees.
 */
#pragma once

#include "agent/root/mounts/ceiling.h"
#include "agent/root/mounts/follow.h"
#include "agent/root/mounts/reserve.h"

#include <sys/queue.h>

#define VIEWS_MAX 2048

struct live_view {
    LIST_ENTRY(live_view) link;
    int namespace;
    ino_t id; /* the namespace's inode number, as /proc/PID/ns/mnt gives it */
    struct view_terms terms;
    unsigned version;     /* of the ceiling that it was built under; 0 takes no command */
    uint64_t enforced_at; /* when it last got the ceiling's denies; 0 if it is owed them */
    bool wanted;          /* by the planner */
    bool in_use;          /* at the last census, or since */
    bool joined;          /* it has been handed out */
    int terminal;         /* keeps a terminal's name alive, or -1 */
    struct list ruled;    /* the paths of its operations */
    struct list lost;     /* mounts that it still has, and the host has not */
};

/* The first four fields are the caller's to set, and what they point to stays the caller's. */
struct view_table {
    struct reservations reservations;
    struct file_ceiling *ceiling; /* NULL under `paddock run`, where the user is on both sides */
    int state;                    /* a root-only folder that lasts as long as the base; is taken */
    int task_files;               /* see layer.h; -1 outside a task */
    struct stage stage;
    struct list writable; /* the paths of the host's that any view has been given to write */
    struct follower follower;
    char *groups; /* those of the mirror's ID map, or NULL while there is no mirror */
    LIST_HEAD(, live_view) views;
    size_t count;
};

/* `base` is the base's mount namespace. Close the table after a failure too. */
int view_table_open(struct view_table *table, int base, char **error);
/* Changes nothing on disk: running commands keep their views and reservations. */
void view_table_close(struct view_table *table);
struct live_view *view_table_find(const struct view_table *table, ino_t id);
/* The planner is another, which wants none of the views yet. */
void view_table_disown(struct view_table *table);
/* Sees to it that new views come from a mirror with this map; see mirror_build(). */
int view_table_map(struct view_table *table, const char *groups, char **error);
/* Catches up with the host's mounts. */
int view_table_follow(struct view_table *table, char **error);

/* Serves ASK_VIEW, ASK_ADOPT, ASK_DROP, ASK_RESERVE and ASK_LAYER. */
int view_table_serve(struct view_table *table, const struct wire_message *request,
                     struct wire_message *answer, char **error);

/* Applies the ceiling's denies to a view of its version, unless that was done a moment ago. */
int view_table_enforce(struct view_table *table, struct live_view *view, char **error);
/* Readies a view for one more command. `terminal` is one of the host's that must have its name
 * there, or NULL. */
int view_table_hand_out(struct view_table *table, struct live_view *view, const char *terminal,
                        char **error);
/* Adds the SOCKET_PATH fields of a WIRE_JOIN, and gives the view's filter_flags. */
unsigned view_add_terms(const struct live_view *view, struct wire_message *join);

/* Gives the views in use what the mirror has at an automount point, and adds a VIEW for each that
 * lacked it. */
void view_table_bring_automount(struct view_table *table, const char *point,
                                struct wire_message *message);
void view_table_withdraw_automount(struct view_table *table, const struct live_view *view,
                                   const char *point);

/* Takes up a namespace in use, if an earlier broker has left its record. `process` is a folder in
 * /proc. */
struct live_view *view_table_adopt(struct view_table *table, ino_t id, int process);
/* After a census: ends the views that nobody uses or wants, and takes lost mounts out of the
 * others. */
void view_table_release(struct view_table *table);
/* The account has no process: removes reservations, and the records of views that are gone. */
void view_table_rest(struct view_table *table);
