/* The messages of the ssh agent protocol, and the keys and signatures in them. */
#pragma once

#include "agent/lib/cursor.h"

#define LENGTH_SIZE sizeof(uint32_t)
#define FRAME_MAX (256 << 10)

/* A message, with its length in front. */
struct frame {
    size_t size; /* so far */
    unsigned char bytes[sizeof(uint32_t) + FRAME_MAX];
};

/* Empty, or with the type by which a key or a signature starts. The caller frees it. */
struct frame *frame_new(void);
struct frame *frame_start_with(const char *type);

void frame_add(struct frame *frame, const void *data, size_t size);
void frame_add_string(struct frame *frame, const void *data, size_t size);

/* Without its length. */
struct cursor frame_content(const struct frame *frame);

/* In base64. The caller frees it. */
char *frame_encode(struct cursor bytes);

/* Reads what has come of a frame. Gives 1 once it is whole, and otherwise 0 or a negative errno. */
int frame_read(int fd, struct frame *frame);

/* The string at *offset in base64, or NULL. Moves the offset past it. The caller frees it. */
char *frame_string(const struct frame *frame, size_t *offset);
