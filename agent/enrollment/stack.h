/*
 * PAM's configuration as libpam reads it, with edits that stay in memory until they are saved.
 * Everything returned belongs to the stack_set; lines last until their file is next edited.
 */
#pragma once

#include "agent/enrollment/stack_line.h"

struct stack_file {
    struct stack_file *next;
    char *path;    /* with no symbolic link in it */
    bool editable; /* it lies in the administrator's folder */
    char *saved;   /* the text on disk */
    char *text;
    struct stack_line *lines;
    size_t n_lines;
};

/* The files read so far. Starts with only the two folders set. */
struct stack_set {
    const char *folder;
    const char *vendor_folder;
    struct stack_file *files;
};

/* One type's lines, with includes expanded. */
struct stack {
    const struct stack_line *lines[STACK_LINES_MAX];
    size_t count;
};

void stack_set_done(struct stack_set *set);

/* The file of a service or an include. -ENOENT if neither folder has it. */
int stack_open(struct stack_set *set, const char *name, struct stack_file **file);

/* *error is one line that the caller frees. */
int stack_expand(struct stack_set *set, const struct stack_file *file, enum stack_type type,
                 struct stack *stack, char **error);

/* Replaces the bytes of the file's text from start to end. */
void stack_edit(struct stack_file *file, size_t start, size_t end, const char *replacement);

/* Replaces the file on disk by rename, keeping its owner and mode. */
int stack_save(const struct stack_file *file);
