/* What each type of key accepts. Pure. */
#pragma once

#include "managed/keys.h"

#include <jansson.h>
#include <stdint.h>

#define VALUE_NUMBER_MAX 32

/*
 * NULL if one value, or one entry of a list, is of the form's type. Otherwise a static text that
 * says what is wrong and what to write. A record's fields are left to the caller.
 */
const char *value_problem(const struct key_form *form, const json_t *value);

/* A valid number, size or time in its base unit; -1 for anything else. */
int64_t value_integer(enum key_type type, const json_t *value);

/* A new reference to a valid value in its one spelling: a host in lower case, for one. */
json_t *value_canonical(enum key_type type, json_t *value);

/* A new reference to a value with its password, if it has one, struck out. */
json_t *value_redacted(enum key_type type, json_t *value);

/* Whether the value lowers the boundary. */
bool value_widens(enum key key, const json_t *value);

/* A credential's path or name. */
const char *value_credential(const json_t *record);
