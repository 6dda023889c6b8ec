/* What a layout holds, and what the steps that make one have in common. See layout.h. */
#pragma once

#include "agent/lib/operation.h"
#include "agent/session/files/expand.h"
#include "agent/session/files/views_options.h"

struct layout_source {
    const struct views_options *options; /* but for its descriptor */
    int host_root;
    int base_root; /* -1 if there is no sandbox */
    struct walks *walks;
    const struct list *host_sockets;
    bool landlock;     /* it keeps commands from the sockets outside socket_paths */
    bool can_starve;   /* it can keep them from making files; see START_NO_NEW_FILES */
    bool trusts_proxy; /* see views_trust_proxy() */
    /*
     * For a view in use, its `admitted`, else NULL. What the account has made of its own since,
     * such as a repository, is left alone: a clone that is under way must be able to finish.
     */
    const struct list *admitted;
    const struct list
        *foreign_mounts;         /* of other machines' files; NULL if no folder is to be screened */
    const struct layout *before; /* of a live view whose plan has just been narrowed, or NULL */
    struct tracked *tracked;     /* NULL in a dry run */
    struct git_settings *git;    /* the same */
    ino_t view;                  /* that the layout is for, if it is there already */
    bool only_tidy;              /* remove unwanted files, but reserve nothing */
    /*
     * It follows an event at once. Whoever caused that may be half way through, so no name is
     * reserved, and none of the account's is protected where none was reserved.
     */
    bool hasty;
    bool dry; /* only look: nothing is made, reserved or removed */
};

struct operation {
    enum operation_kind kind;
    const struct node *node;
};

struct layout {
    struct plan *plan;
    struct layout_source source; /* its pointers are valid only while it is made */
    struct tree tree;
    struct expansion expansion;
    const char **skipped; /* for each rule, why a path of its has no effect, or NULL */
    struct node *home;
    struct node *derived; /* the last node that has an effective access */

    struct operation *operations; /* parents first */
    size_t n_operations;
    struct wire_message likenesses; /* more of them, which come last */
    struct list key;                /* equal for layouts that one view can serve */
    struct list socket_paths;
    struct list admitted;       /* the roots and repositories that are protected */
    const struct node *starved; /* a name that a full disk has left unreserved, or NULL */
    const struct node *crowded; /* one of the folders that are, or NULL */
    bool shows_shadowed;        /* new sockets matter in the folders that the base replaces */
    bool deferred;              /* a new command would get more than source.admitted allowed */
};

/* The node for an absolute path as a command would follow it, with its effective. */
struct node *layout_look_up(struct layout *layout, const char *path);

/* Whether a node may be protected now; see source.admitted. */
bool layout_admit(struct layout *layout, const struct node *node);

/* Whether it is the home directory, and the account has a private one in its place. */
bool layout_is_private_home(const struct layout *layout, const struct node *node);

/* Gives an effective access to the nodes that have been added since the last time. */
void layout_derive_new(struct layout *layout);
