/*
 * Reads audit records in time order, from the journal and from the fallback files, one at a time.
 * A record is a JSON object of texts, with the names that `journalctl -o json` uses.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/reader/fields.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-journal.h>

struct reader;

/* Times are microseconds since 1970. The texts must outlive the reader. */
struct reader_query {
    const char *directory; /* of collected journals and fallback files; NULL for this host's */
    const char *const *accounts; /* ends with NULL; NULL for all */
    const char *const *sessions; /* the same */
    const char *task;            /* NULL for all */
    uint32_t events;             /* a bit for each enum audit_event; 0 for all */
    bool only_unconfined;
    bool has_probes; /* those of `paddock doctor` */
    uint64_t since;
    uint64_t until; /* the first time that is left out; UINT64_MAX for none */

    /*
     * If not NULL, an object that starts empty, in which reader_next() notes how far it has come.
     * A later reader goes on from there. Such a reader goes boot by boot, and cannot wait.
     */
    json_t *position;
};

/* *error is one line that the caller frees. */
int reader_open(const struct reader_query *query, struct reader **reader, char **error);
void reader_freep(struct reader **reader);

/* Gives 1 and a reference that the caller drops, or 0 when there is no more for now. */
int reader_next(struct reader *reader, json_t **record);

/* Whether the record passes the query's filters. */
bool reader_is_wanted(const struct reader_query *query, const json_t *record);

/* Waits until there may be more, for at most the given time. */
int reader_wait(struct reader *reader, unsigned milliseconds);

/* Adds the accounts that root's entries in the journal name. The reader is of no more use. */
void reader_list_accounts(struct reader *reader, struct list *accounts);

/* How many lines of the fallback files were not records. */
uint64_t reader_unreadable(const struct reader *reader);

/* The fallback files, or their folder, that the caller may not read. The reader goes on without. */
const struct list *reader_unread(const struct reader *reader);

/* Whether journald's own fields say that the record came from one of Paddock's root programs. */
bool reader_is_trusted(const json_t *record);

/*
 * As it opens, sd-journal silently passes over a file that journald rotates or writes to at that
 * instant. This watches the folders, which lists them again and picks up such a file.
 */
int reader_settle_files(sd_journal *journal);

/* The object under this key, made empty if need be. Owned by the parent. */
json_t *reader_group(json_t *parent, const char *key);
