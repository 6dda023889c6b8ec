/* A settings file's tree, checked against the table of keys and flattened into rules. */
#pragma once

#include "managed/keys.h"
#include "managed/node.h"

#define RULES_ENTRIES_MAX 10000

/* One key's value, or one entry of its list. It holds a reference to each of its JSON values. */
struct rule {
    enum key key;    /* the key that it sets or feeds */
    enum key origin; /* the key that it was written under */
    json_t *value;   /* in the form of `key`; NULL for an empty list, which still sets the key */
    json_t *written; /* the permission rule that it came from, or NULL */
    json_t *source;
    json_t *profile; /* {name, accounts, groups}, or NULL */
    unsigned line;
    bool is_base;   /* it is in policy.conf itself, outside any profile */
    bool gives_way; /* and is one of the denies that a mask replaces; see shipped.h */
};

/* Zero-initialised, this is empty. The notes are arrays of {key, source, line, reason}, or NULL. */
struct rules {
    struct rule *items;
    size_t count;
    json_t *faults; /* what makes a file invalid */
    json_t *idle;   /* what is accepted, and does nothing */
};

enum rules_dialect {
    RULES_CONF,         /* every key is Paddock's */
    RULES_MANAGED_JSON, /* other tools' keys may stand beside "sandbox" and in "permissions" */
    RULES_UNTRUSTED,    /* and only a mistake that may have cost a restriction is a fault */
};

/* Adds a file's rules and notes. Gives 0: look at the faults. */
int rules_read(struct rules *rules, const struct node *root, enum rules_dialect dialect);

/* Adds a copy of the rule. Gives 0. */
int rules_add(struct rules *rules, const struct rule *rule);

void rules_clear(struct rules *rules);

/* Whether a rule from a source that is not trusted has the form that rules_read() gives. */
bool rule_is_sound(const struct rule *rule);

/* The key, or the permission rule's key, with its value where that helps. The caller frees it. */
char *rule_label(const struct rule *rule);

/* A note as a new JSON string, "FILE:LINE: reason". */
json_t *rules_note_text(const json_t *note);

/* The first few of an array of such texts as one line, which the caller frees. */
char *rules_join(const json_t *texts);
