/* The one table of the ways in which secrets are typed. docs/audit.md shows it to users. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum form_kind {
    FORM_NAME_END,  /* of a variable, option, header or field; case and separators do not count */
    FORM_NAME_PART, /* the same, but it must be the name's whole last part */
    FORM_VARIABLE,  /* the end of a name, exactly */
    FORM_SWITCH,    /* the start of an option that takes no value, whatever its end */
    FORM_OPTION,    /* takes a secret, attached or as the next word */
    FORM_ATTACHED,  /* takes one only if attached */
    FORM_PAIR,      /* takes USER:PASSWORD */
    FORM_INPUT,     /* makes the program read a secret from its input */
    FORM_SETTER,    /* a name and its value follow as two words */
    FORM_CARRIER,   /* its next word is one field, with a value that may hold any character */
    FORM_SCHEME,    /* stands before a secret, with a blank between */
    FORM_SQL,       /* stands before a quoted one */
    FORM_SHAPE,     /* starts a well-known token */
};

/* The rows that the programs of a command bring into force. Starts as 0. */
typedef uint64_t form_rows;

form_rows forms_of_program(const char *name);

/* Whether a row of this kind that is in force lists this very text. */
bool forms_have(enum form_kind kind, form_rows rows, const char *text, size_t length);

/* The length of the entry of this kind with which the text starts, or 0. */
size_t forms_start(enum form_kind kind, const char *text);

bool forms_name_a_secret(const char *name, size_t length);

/* Whether a list with blanks between its words has this one. */
bool forms_list_has(const char *list, const char *text, size_t length);
