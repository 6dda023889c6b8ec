/* The start of a request to git-receive-pack, and git's own way to refuse one. Pure. */
#pragma once

#include "agent/proxy/parse/buffer.h"

#include <stdbool.h>

/* Of the lines before the pack. */
#define PUSH_SIZE_MAX ((size_t)1 << 20)
#define PUSH_ID_MAX 64
#define PUSH_REF_MAX 400

struct push_command {
    char old[PUSH_ID_MAX + 1], new[PUSH_ID_MAX + 1];
    char *ref;
    bool deletes;
    const char *refusal; /* the caller's, for push_write_refusal() */
};

/* Starts zeroed. */
struct push {
    struct push_command *commands;
    size_t count;
    size_t size; /* of the lines that have been read */
    bool wants_report, has_side_band;
};

/*
 * Reads on in a body that has grown. Gives -EAGAIN until all commands are there, and else 0, or
 * -EBADMSG with a static *problem.
 */
int push_read(struct push *push, const char *body, size_t size, const char **problem);
void push_clear(struct push *push);

/* The body of a response in which every command has failed. The client must want a report. */
void push_write_refusal(const struct push *push, struct buffer *out);
