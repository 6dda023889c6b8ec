/* The keys of Claude Code and srt that the table of keys lacks, and what they mean here. Pure. */
#pragma once

#include "managed/keys.h"
#include "managed/node.h"

struct foreign_key;

/* Gets what a foreign key stands for. */
struct foreign_sink {
    /* One value, or one entry of a list, as if it were written under this key. */
    void (*feed)(void *data, enum key key, const struct node *node);
    void (*warn)(void *data, const struct node *node, const char *text);
    /* The node has the wrong form, which may have cost a restriction. */
    void (*fail)(void *data, const struct node *node, const char *text, bool restricts);
    void *data;
};

struct foreign_key {
    const char *name; /* dotted */
    const char *meaning;
    /* NULL for a key that does nothing here. */
    void (*read)(const struct foreign_key *key, const struct node *node,
                 const struct foreign_sink *sink);
    enum key feeds;
};

/* Ends with an unnamed one. */
extern const struct foreign_key foreign_keys[];

const struct foreign_key *foreign_find(const char *dotted);

/* srt writes parentProxy as a group. */
void foreign_read_proxy(const struct node *group, const struct foreign_sink *sink);

/* And a path with no wildcards as {path, literal}. False if the entry is not that. */
bool foreign_read_literal(enum key key, const struct node *entry, const struct foreign_sink *sink);
