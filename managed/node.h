/* A settings file as a tree that remembers where each value stands, from either syntax. */
#pragma once

#include "managed/file.h"

#include <jansson.h>

#define NODE_DEPTH_MAX 32

struct node {
    char *name;     /* NULL for the root and in a list */
    json_t *value;  /* a scalar, or an empty object or array that stands for the children */
    json_t *source; /* the file's name */
    unsigned line;
    struct node *first, *next; /* in the file's order; a name may occur twice */
};

/* Takes over the value. */
struct node *node_new(const char *name, json_t *value, json_t *source, unsigned line);
void node_free(struct node *node);
void node_freep(struct node **node);

/* The first child of that name, or NULL. */
const struct node *node_child(const struct node *node, const char *name);

/* A new JSON string that is safe to show, whatever bytes the text holds. */
json_t *node_text(const char *text);

/* Syntax errors never quote the text, which may be a secret behind a symbolic link. */
int node_read_json(const char *text, const char *source, struct node **root, char **error);

/* How the libconfig reader gets at the file that an @include names. */
struct node_includer {
    const char *directory; /* where a relative name starts */
    int (*read)(void *context, const char *path, char **text, char **error);
    void *context;
};

int node_read_conf(const char *text, const char *source, const struct node_includer *includer,
                   struct node **root, char **error);
