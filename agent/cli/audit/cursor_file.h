/* The file of --cursor-file: one JSON object, locked while it is open and replaced in one step. */
#pragma once

#include <jansson.h>

/* Starts as CURSOR_FILE_CLOSED. */
struct cursor_file {
    const char *path;
    int fd;
    json_t *state; /* the caller changes this */
    json_t *saved;
};

#define CURSOR_FILE_CLOSED \
    { \
        .fd = -1 \
    }

/* A missing or empty file gives an empty state. *error is one line that the caller frees. */
int cursor_file_open(struct cursor_file *file, const char *path, char **error);
int cursor_file_save(struct cursor_file *file, char **error);
void cursor_file_close(struct cursor_file *file);
