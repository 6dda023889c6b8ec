/* SHA-256, in hex. */
#pragma once

#include <jansson.h>

#define DIGEST_SIZE 65

void digest_text(const char *text, char digest[DIGEST_SIZE]);

/* Of the compact form, with names in order. */
int digest_json(const json_t *value, char digest[DIGEST_SIZE]);
