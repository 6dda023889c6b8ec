/* One line of pam.conf(5): [-]TYPE CONTROL MODULE [ARGUMENT]..., or Debian's @include FILE. */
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

extern const char *const stack_type_names[STACK_ANY];

/* Fills in the type, kind, control and target from one logical line, which it cuts up. */
void stack_parse_line(char *text, struct stack_line *line);
