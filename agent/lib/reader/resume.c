#include "agent/lib/reader/resume.h"

#include "agent/lib/cleanup.h"

#define BOOT_FIELD "_BOOT_ID="

struct boot {
    char id[SD_ID128_STRING_MAX];
    uint64_t begins; /* the time of its first new entry */
};

/* An entry, by its monotonic time and its rank among those of that time, from 1. */
struct place {
    json_int_t time, rank;
};

struct resume {
    sd_journal *journal;
    json_t *positions; /* for each boot, the last place that was passed, as [time, rank] */
    struct boot *boots;
    size_t n_boots, n_entered;
    const struct boot *boot;
    struct place at, passed;
};

static int enter(struct resume *resume, const struct boot *boot)
{
    const json_t *saved = json_object_get(resume->positions, boot->id);
    char match[sizeof(BOOT_FIELD) + SD_ID128_STRING_MAX];
    sd_id128_t id;
    int result;

    resume->boot = boot;
    resume->at = (struct place){0};
    resume->passed = (struct place){json_integer_value(json_array_get(saved, 0)),
                                    json_integer_value(json_array_get(saved, 1))};
    snprintf(match, sizeof(match), BOOT_FIELD "%s", boot->id);
    sd_journal_flush_matches(resume->journal);
    if ((result = sd_id128_from_string(boot->id, &id)) < 0 ||
        (result = sd_journal_add_match(resume->journal, match, 0)) < 0 ||
        (result = sd_journal_add_match(resume->journal, "SYSLOG_IDENTIFIER=paddock", 0)) < 0)
        return result;
    return saved ? sd_journal_seek_monotonic_usec(resume->journal, id, resume->passed.time)
                 : sd_journal_seek_head(resume->journal);
}

static int next_of_boot(struct resume *resume)
{
    struct place *at = &resume->at, *passed = &resume->passed;
    sd_id128_t id;
    uint64_t time;
    int result;

    while ((result = sd_journal_next(resume->journal)) > 0) {
        if (sd_journal_get_monotonic_usec(resume->journal, &time, &id) < 0)
            continue; /* a damaged entry */
        *at = (struct place){(json_int_t)time, (json_int_t)time == at->time ? at->rank + 1 : 1};
        if (at->time > passed->time || (at->time == passed->time && at->rank > passed->rank))
            break;
    }
    return result;
}

int resume_next(struct resume *resume)
{
    int result = resume->boot ? next_of_boot(resume) : 0;

    while (result == 0 && resume->n_entered < resume->n_boots)
        if ((result = enter(resume, &resume->boots[resume->n_entered++])) >= 0)
            result = next_of_boot(resume);
    return result;
}

void resume_pass(struct resume *resume)
{
    resume->passed = resume->at;
    json_object_set_new(resume->positions, resume->boot->id,
                        json_pack("[II]", resume->at.time, resume->at.rank));
}

static int list_boots(struct resume *resume)
{
    int result = sd_journal_query_unique(resume->journal, "_BOOT_ID");
    const void *field;
    size_t size;

    while (result >= 0 &&
           (result = sd_journal_enumerate_unique(resume->journal, &field, &size)) > 0) {
        struct boot boot = {0};

        if (size != strlen(BOOT_FIELD) + sizeof(boot.id) - 1)
            continue;
        memcpy(boot.id, (const char *)field + strlen(BOOT_FIELD), sizeof(boot.id) - 1);
        if (sd_id128_from_string(boot.id, NULL) < 0)
            continue;
        resume->boots = grow(resume->boots, resume->n_boots, sizeof(boot));
        resume->boots[resume->n_boots++] = boot;
    }
    return result;
}

static int compare_boots(const void *one, const void *other)
{
    uint64_t a = ((const struct boot *)one)->begins, b = ((const struct boot *)other)->begins;

    return (a > b) - (a < b);
}

/* Keeps the boots that have new entries, in the order of the first. */
static int order_boots(struct resume *resume)
{
    size_t kept = 0;

    for (size_t i = 0; i < resume->n_boots; i++) {
        struct boot boot = resume->boots[i];
        int result = enter(resume, &resume->boots[i]);

        if (result < 0 || (result = next_of_boot(resume)) < 0)
            return result;
        if (result == 0)
            continue;
        sd_journal_get_realtime_usec(resume->journal, &boot.begins);
        resume->boots[kept++] = boot;
    }
    resume->boot = NULL;
    resume->n_boots = kept;
    if (kept > 1)
        qsort(resume->boots, kept, sizeof(*resume->boots), compare_boots);
    return 0;
}

int resume_open(sd_journal *journal, json_t *positions, struct resume **resume)
{
    struct resume *opened = allocate(1, sizeof(*opened));
    int result;

    opened->journal = journal;
    opened->positions = positions;
    if ((result = list_boots(opened)) < 0 || (result = order_boots(opened)) < 0)
        resume_free(opened);
    else
        *resume = opened;
    return result;
}

void resume_free(struct resume *resume)
{
    if (resume)
        free(resume->boots);
    free(resume);
}
