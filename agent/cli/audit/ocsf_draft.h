/* An OCSF event in the making: each of a record's fields is moved into it, as the type it needs. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define DRAFT_TEXT_MAX 65536

/* Fields are named without PADDOCK_. A path is an attribute with dots, such as "process.pid". */
struct draft {
    json_t *record, *event;
    json_t *left; /* the fields that have not been moved yet */
};

void draft_start(struct draft *draft, json_t *record);

/* Puts what is left into `unmapped`, and gives the event, which the caller drops. */
json_t *draft_finish(struct draft *draft);

/* The field's text, moved or not; "" if it is missing. */
const char *draft_field(const struct draft *draft, const char *field);

/* An empty text sets nothing. A long one is cut, and the event says so. */
void draft_set_text(struct draft *draft, const char *path, const char *text);
void draft_set_number(struct draft *draft, const char *path, json_int_t number);

/* An enum's number goes to PATH_id, and its caption to PATH. */
void draft_set_enum(struct draft *draft, const char *path, int number, const char *caption);

/* These give false, and leave the field for `unmapped`, unless it has a value of that type. */
bool draft_move_text(struct draft *draft, const char *field, const char *path);
bool draft_move_number(struct draft *draft, const char *field, const char *path, json_int_t max);
bool draft_move_address(struct draft *draft, const char *field, const char *path);
