/* Reads as much of git's configuration syntax as it takes to find the files that it names. */
#pragma once

#include <stdbool.h>

struct gitconfig {
    char *rest;          /* the text, which is overwritten as it is read */
    const char *section; /* lower case and without its subsection, as is the key */
    const char *key;
    const char *value; /* "true" where there is none */
};

/* Start with {.rest = text}. The strings point into the text. False at its end. */
bool gitconfig_next(struct gitconfig *config);
