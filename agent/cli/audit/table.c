#include "agent/cli/audit/table.h"

#include "agent/cli/audit/summary.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"

#include <ctype.h>

#define DIGEST_SHOWN 12

/* A width of 0 ends the line. */
static void cell(const char *text, int width)
{
    CLEANUP(freep) char *safe = text_escape(*text ? text : "-");

    printf("%-*s%c", width, safe, width ? ' ' : '\n');
}

static void digest_cell(const char *digest)
{
    char start[DIGEST_SHOWN + 1];

    snprintf(start, sizeof(start), "%s", digest);
    cell(start, DIGEST_SHOWN);
}

static long long integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

void audit_table_record(const json_t *record, bool with_heading)
{
    const char *weakened = reader_text(record, "PADDOCK_WEAKENED");
    const char *message = reader_text(record, "MESSAGE");
    const char *session = reader_text(record, "PADDOCK_SESSION");
    CLEANUP(freep) char *longer = NULL;
    char time[TIMESTAMP_TEXT_SIZE];

    if (with_heading)
        printf("%-24s %-12s %-15s %s\n", "TIME", "HOST", "EVENT", "MESSAGE");
    if (*weakened && !strstr(message, weakened))
        longer = text_format("%s (weakened: %s)", message, weakened);
    else if (*session && streq(reader_text(record, "PADDOCK_EVENT"), "session-open"))
        longer = text_format("%s (session %s)", message, session);
    cell(timestamp_format(reader_time(record), time), 24);
    cell(reader_text(record, "_HOSTNAME"), 12);
    cell(reader_text(record, "PADDOCK_EVENT"), 15);
    cell(longer ? longer : message, 0);
}

static void list_changes(const json_t *report)
{
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(report, "changes"), i, item) {
        cell(reader_text(item, "host"), 12);
        cell(reader_text(item, "boot"), 32);
        printf("record %lld is %s\n", integer(item, "number"), reader_text(item, "change"));
    }
    json_array_foreach (json_object_get(report, "digests_missing"), i, item)
        printf("No intact record has the digest %s.\n", json_string_value(item));
    if (integer(report, "unchained") > 0)
        printf("Records with no digest, as an earlier release wrote them: %lld.\n",
               integer(report, "unchained"));
}

void audit_table_gaps(const json_t *report)
{
    const json_t *boots = json_object_get(report, "boots"), *boot, *gap, *cut;
    char time[TIMESTAMP_TEXT_SIZE];
    size_t i, j;

    if (json_array_size(boots) == 0) {
        puts("There are no records to verify.");
        return;
    }
    json_array_foreach (boots, i, boot) {
        cell(reader_text(boot, "host"), 12);
        cell(reader_text(boot, "boot"), 32);
        printf("%lld records, from %lld to %lld\n", integer(boot, "records"),
               integer(boot, "first"), integer(boot, "last"));
        if (integer(boot, "begins") > 0)
            printf("  the record begins at %s", timestamp_format(integer(boot, "begins"), time));
        if (integer(boot, "before") > 0)
            printf("; %lld came before, and are gone or were not asked for",
                   integer(boot, "before"));
        if (integer(boot, "begins") > 0)
            putchar('\n');
        json_array_foreach (json_object_get(boot, "gaps"), j, gap)
            printf("  gap: %lld to %lld\n", integer(gap, "first"), integer(gap, "last"));
        if (*reader_text(boot, "digest")) {
            fputs("  last digest: ", stdout);
            cell(reader_text(boot, "digest"), 0);
        }
    }
    list_changes(report);
    json_array_foreach (json_object_get(report, "cut"), i, cut) {
        cell(reader_text(cut, "host"), 12);
        cell(reader_text(cut, "account"), 12);
        printf("went over its budget: %lld bytes of %lld records are not in the journal, and %lld "
               "of those in no file either\n",
               integer(cut, "bytes"), integer(cut, "records"), integer(cut, "lost_bytes"));
    }
    if (integer(report, "unreadable") > 0)
        printf("Damaged lines in the fallback files: %lld.\n", integer(report, "unreadable"));
    if (integer(report, "missing") > 0)
        printf("Missing records: %lld. They are neither in the journal nor in the files that were "
               "read; see \"paddock doctor\".\n",
               integer(report, "missing"));
    else
        puts("No record is missing.");
}

static void summary_heading(void)
{
    printf("%-20s %-12s %-12s %-12s ", "HOST", "POLICY", "ACCOUNT", "SETTINGS");
    for (const struct summary_count *count = summary_counts; count->name; count++) {
        for (const char *letter = count->name; *letter; letter++)
            putchar(toupper(*letter));
        putchar(' ');
    }
    puts("DRIFT");
}

/* `account` is NULL for a host on which no account did anything. */
static void summary_row(const json_t *host, const json_t *account)
{
    cell(reader_text(host, "host"), 20);
    digest_cell(reader_text(host, "policy"));
    cell(reader_text(account, "account"), 12);
    digest_cell(reader_text(account, "settings"));
    for (const struct summary_count *count = summary_counts; count->name; count++)
        printf("%*lld ", (int)strlen(count->name), integer(account, count->name));
    puts(json_is_true(json_object_get(host, "drift")) ? "policy differs" : "-");
}

void audit_table_summary(const json_t *report)
{
    const json_t *host, *account;
    size_t i, j;

    summary_heading();
    json_array_foreach (json_object_get(report, "hosts"), i, host) {
        const json_t *accounts = json_object_get(host, "accounts");

        if (json_array_size(accounts) == 0)
            summary_row(host, NULL);
        json_array_foreach (accounts, j, account)
            summary_row(host, account);
    }
    json_array_foreach (json_object_get(report, "senders"), i, account) {
        if (i == 0)
            printf("\n%-12s %-12s %14s %14s TO\n", "HOST", "ACCOUNT", "BYTES SENT", "RECEIVED");
        cell(reader_text(account, "host"), 12);
        cell(reader_text(account, "account"), 12);
        printf("%14lld %14lld ", integer(account, "bytes_out"), integer(account, "bytes_in"));
        cell(reader_text(account, "destination"), 0);
    }
}
