/*
 * PAM's configuration as libpam reads it, with edits that stay in memory until they are saved.
 * Everything returned belongs to the stack_set; lines last until their file is next edited.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STACK_LINES_MAX 256

enum stack_type {
    STACK_AUTH,
    STACK_ACCOUNT,
    STACK_PASSWORD,
    STACK_SESSION,
    STACK_ANY, /* of an @include, and of a line that is not understood */
};

enum stack_kind {
    STACK_MODULE,
    STACK_INCLUDE,
    STACK_SUBSTACK, /* one step, which can neither end its parent nor jump in it */
    STACK_UNKNOWN,
};

/* What a line can do to the lines after it. */
struct stack_control {
    bool requisite; /* a failure ends the stack at once */
    bool required;  /* a failure fails the stack */
    bool may_end;   /* it can end the stack without failing it */
    unsigned jump;  /* the most lines that it can skip */
};

struct stack_line {
    const struct stack_file *file;
    unsigned number;
    size_t start, end; /* in the file's text, with continuations and the newline */
    enum stack_type type;
    enum stack_kind kind;
    struct stack_control control;
    char *target;   /* a module without its folder, or an included file */
    char *argument; /* the module's first, or empty */
};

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

extern const char *const stack_type_names[STACK_ANY];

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

/* Fills in the type, kind, control and target from one logical line, which it cuts up. */
void stack_parse_line(char *text, struct stack_line *line);
