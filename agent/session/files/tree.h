/*
 * What was seen on disk while one plan was resolved: a node for each path that was looked at,
 * present or not. The tree can tell later whether any of that has changed.
 *
 * The base's folders exist twice, as the host's and as the sandbox's own. The tree owns its nodes.
 * A failure sticks in tree->error, and functions that give a node then give a missing one.
 */
#pragma once

#include "agent/lib/plan_protocol.h"
#include "agent/session/files/plan.h"
#include "agent/session/files/watch.h"

#include <dirent.h>
#include <sys/stat.h>

enum mark {
    MARK_WRITE,
    MARK_READ,
    MARK_PASS, /* a socket or device of the host's */
    MARK_HIDE,
    MARK_MASK,
    MARK_DENY_WRITE,
    MARK_PROTECT,
    MARK_COUNT,
};

enum access {
    ACCESS_ABSENT, /* the host's, in a folder that the base replaces */
    ACCESS_HIDDEN,
    ACCESS_READ,
    ACCESS_PRIVATE,
    ACCESS_WRITE,
};

/* A protected path needs no pin in the private home, which nothing outside reads. */
enum pin {
    PIN_IF_SHARED = 1 << 0,
    PIN_ALWAYS = 1 << 1,
};

/* Whose fence a rule that opens a path lifts there. */
enum lift {
    LIFT_NONE,
    LIFT_ACCOUNTS,
    LIFT_ANY,
};

/* The rules in force at a node. */
struct effective {
    enum access access;
    const struct rule *rules[MARK_COUNT];
    const struct rule *managed_hide;
    const struct rule *forbid;
    const struct rule *fence; /* here or above, even if it is lifted */
    enum lift lift;
    unsigned hidden_at; /* the depth of the node that is hidden */
    bool covered;       /* by a mount of the view's, here or above */
    bool closed;        /* a crowded folder is here or above, and no rule opens it */
};

/* Which of a folder's names mattered, besides those that have a node. */
enum listed {
    LISTED_FOLDERS = 1 << 0,
    LISTED_OTHERS = 1 << 1,
    LISTED_ONE = 1 << 2, /* only that it was not empty */
};

struct node {
    struct watcher watcher; /* if it is consulted */
    struct tree *tree;
    const char *path; /* with no symbolic link in it but the last component */
    bool own;         /* the sandbox's, in one of the base's folders */
    bool shadowed;    /* the host's, in one of them */
    const char *name;
    struct node *parent, *next; /* a parent comes before its children */
    unsigned depth;
    struct stat status; /* st_mode is 0 if it is missing or out of the account's reach */
    bool unreachable;
    bool consulted; /* its entries or contents mattered */
    unsigned listed;
    struct node *next_compared;

    const struct rule *marks[MARK_COUNT];
    unsigned wild[MARK_COUNT]; /* how many of the path's last components a wildcard stood for */
    const struct rule *forbid;
    const struct rule *fence;
    enum lift lift;
    enum access had;     /* by a mount that a live view has, and that the rules no longer ask for */
    const char *finding; /* why no rule can cover it */
    const char *remedy;  /* for the finding, if there is a particular one */
    bool unprotected;    /* the protection of its parent does not reach it */
    bool screened;       /* its entries are copies; see screen.h */
    bool ruled_below;    /* a mount of the view's lies below it */
    bool leads_to_account; /* it is, or lies above, the home directory or a writable root */
    bool maybe_writable;   /* a rule would make it so, if its links can be trusted */
    unsigned pins;         /* the way to a rule's path leads through it */
    bool unreserved;       /* a root in which nothing is reserved */
    bool repository;       /* a git folder that has been dealt with */
    bool host_socket;      /* a process of the host's has bound it */
    bool for_services;     /* root's half of a login needs it, or something below it */
    bool record;           /* one that root writes to and the account cannot, whatever the rules */
    bool database;         /* the same, for an SQLite file */
    bool unwanted;         /* to be removed */
    bool imagined;         /* a reservation that a dry run has not made */
    bool reserved;         /* it only holds its name */
    bool crowded;          /* see crowd.h, as for the next three */
    bool hides_below;
    size_t weight;
    struct node *heaviest;
    bool checkout;                      /* the top of a working tree, protected or not */
    bool tracked;                       /* it hides a file that git tracks */
    bool filtered, guarded, rare_hooks; /* see git_settings.h */
    bool has_marks;   /* the top of a working tree in which a name could be reserved */
    struct node *top; /* of the working tree, for a reservation that is in one */
    enum reservation reservation;
    const char *substitute; /* a file of the base's to put in its place */
    struct effective effective;
};

struct tree {
    uid_t uid;
    bool unprivileged;        /* as in struct views_options */
    int host_root, base_root; /* borrowed; base_root is -1 where there is no base */
    bool watched;
    struct node *root, *last;
    size_t count;
    struct node *compared; /* those that are consulted, and whose times are compared at each look */
    bool is_deaf;          /* one of them has no watch */
    struct node missing;
    void *index;
    struct timespec started;
    bool unsettled; /* something has changed, or so lately that its timestamp proves nothing */
    bool disturbed; /* an event has told of that */
    int error;
    const char *failed_path;
};

/* How a path is followed, and what was met on the way. */
struct route {
    bool host_side; /* in the base's folders, look at the host's */
    unsigned pin;   /* for each node on the way */
    bool keep_last; /* do not follow a link in the last component */
    unsigned links;
    bool foreign_link; /* one of them is not the administrator's */
    bool planted_link; /* one of them lies where the account can write */
};

/* Takes a tree that has only its first five fields set. */
int tree_init(struct tree *tree);
void tree_clear(struct tree *tree);

/* Keeps the first failure. `path` must last as long as the tree. */
void tree_fail(struct tree *tree, int error, const char *path);

/* A relative path starts at `from`. */
struct node *tree_resolve(struct tree *tree, struct node *from, const char *path,
                          struct route *route);

/* The same, following every link, as the sandbox would see it from there. */
struct node *tree_find(struct tree *tree, struct node *from, const char *path);

/* The node of another tree's as this one sees it. */
struct node *tree_same(struct tree *tree, const struct node *other);

/* The node that the tree has already at a normal path, or else the nearest above. Looks at no file.
 */
const struct node *tree_nearest(const struct tree *tree, const char *path);

/* One entry of a folder, without following it. */
struct node *tree_child(struct tree *tree, struct node *folder, const char *name);

/* Where a link leads, as it is spelt, or NULL. The caller frees it. */
char *tree_read_link(struct tree *tree, const struct node *link);

/* Whether a rule that makes it writable is at or above a node. */
bool tree_in_writable_root(const struct node *node);

/* Pins a node, which may be NULL, and all above it. */
void tree_pin_from(struct node *node);

/* Looks at a node again, after it was made or removed. */
void tree_restat(struct tree *tree, struct node *node);

/* The root from which a node's path is opened. */
int tree_root_of(const struct tree *tree, const struct node *node);

/* Adds a folder's names, sorted; those that may be of this type, or all for DT_UNKNOWN. */
void tree_list(struct tree *tree, struct node *folder, int type, struct list *names);

/* The same, but only if the account could list the folder, or make it so. */
void tree_list_as_account(struct tree *tree, struct node *folder, struct list *names);

bool tree_is_empty(struct tree *tree, struct node *folder);

/* Up to 1 MiB of a regular file that the account can read, or NULL. The caller frees it. */
char *tree_read(struct tree *tree, struct node *file);

/* The same for any bytes, of which *size is the most to read, and then how many were. */
char *tree_read_bytes(struct tree *tree, struct node *file, size_t *size);

/* As of the last watch_catch_up(). Costs one stat call for each compared file.
 */
bool tree_is_current(const struct tree *tree);

/* Whether a later change could leave this timestamp as it is. `now` is the coarse clock's. */
bool tree_time_is_recent(struct timespec time, struct timespec now);

/* What a rule that opens lifts, and what it takes to lift a fence. */
static inline enum lift lift_of(const struct rule *rule)
{
    return rule->managed ? LIFT_ANY : LIFT_ACCOUNTS;
}

static inline bool node_exists(const struct node *node)
{
    return node->status.st_mode != 0;
}

static inline bool node_is_folder(const struct node *node)
{
    return S_ISDIR(node->status.st_mode);
}
