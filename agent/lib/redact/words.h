/* Splits shell text into simple commands, and remembers where each byte of a word came from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands in a word for an expansion, whose text is never hidden. */
#define WORD_EXPANSION '\1'
/* Blanks, and what ends a command or starts another. */
#define WORD_BREAKS " \t\n;&|<>()`"

enum word_role {
    WORD_ARGUMENT,
    WORD_ASSIGNMENT, /* it has the form of one, with no quote in its name */
    WORD_FILE,       /* of a redirection */
    WORD_INPUT,      /* a here-string, a here-document or a comment */
};

/* A text without its quotes. It is a part of its parent, or else has a mask. */
struct word {
    char *text;
    size_t length;
    enum word_role role;
    const struct word *parent;
    struct word_origin {
        uint32_t at, size;
    } * origins;
    char *mask;
};

struct sentence {
    struct word *words;
    size_t count;
    const struct sentence *feeder; /* the command whose output is piped to this one, or NULL */
    /* Syntax came before that this reader does not follow, so it may be wrong about quotes. */
    bool is_in_doubt;
};

typedef void words_visit_fn(const struct sentence *sentence, void *data);

/* Visits the commands in substitutions too. The words last until the visit after next. */
void words_read(const struct word *script, bool is_in_doubt, words_visit_fn *visit, void *data);

/* Marks these bytes in the mask of the outermost text. */
void word_hide(const struct word *word, size_t start, size_t end);
