/* A growing array of strings that it owns. All zeroes is an empty list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
    char **items; /* ends with NULL once there is an item */
    size_t count;
};

/* Takes `item` over, also on failure. NULL stands for a failed allocation: -ENOMEM. */
int list_take(struct list *list, char *item);
int list_add(struct list *list, const char *item);

bool list_has(const struct list *list, const char *item);
bool list_equal(const struct list *a, const struct list *b);

/* Sorts, and drops repeated items. */
void list_sort(struct list *list);

/* Leaves an empty list. */
void list_clear(struct list *list);

/* Replaces `to`, and leaves `from` empty. */
void list_move(struct list *to, struct list *from);

/* A list in a file: each item ends with a zero byte. Both keep the descriptor open. */
int list_write(const struct list *list, int fd);
int list_read(struct list *list, int fd);
