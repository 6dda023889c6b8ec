#include "agent/cli/audit/accounts.h"

#include "agent/enrollment/enrollment.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/text.h"

#define NAMES_SHOWN 50

static int complain(const struct cli_call *call, const char *name, struct list *known)
{
    CLEANUP(freep) char *text = NULL, *safe = NULL;
    FILE *out = must(open_memstream(&text, &(size_t){0}));

    list_sort(known);
    fprintf(out, "no account \"%s\" is %s; %s", name,
            call->directory ? "in these records" : "designated or on record",
            known->count > 0 ? "the known ones are " : "none is known");
    for (size_t i = 0; i < known->count && i < NAMES_SHOWN; i++)
        fprintf(out, "%s%s", i > 0 ? ", " : "", known->items[i]);
    if (known->count > NAMES_SHOWN)
        fprintf(out, " and %zu more", known->count - NAMES_SHOWN);
    fclose(out);
    safe = text_escape(text);
    cli_fail("%s", safe);
    return CLI_EXIT_USAGE;
}

/* Records that cannot be read prove nothing, and the query itself tells of them. */
static int check_records(const struct cli_call *call, const char *name, struct list *known)
{
    const struct reader_query query = {call->directory, (const char *[]){name, NULL},
                                       .has_probes = true, .until = UINT64_MAX};
    CLEANUP(reader_freep) struct reader *reader = NULL;
    CLEANUP(freep) char *error = NULL;
    json_auto_t *record = NULL;

    if (reader_open(&query, &reader, &error) < 0 || reader_next(reader, &record) != 0)
        return CLI_EXIT_OK;
    reader_list_accounts(reader, known);
    return complain(call, name, known);
}

int audit_check_accounts(const struct cli_call *call)
{
    json_auto_t *designated =
        call->accounts.count > 0 && !call->directory ? enrollment_list(false) : NULL;
    CLEANUP(list_clear) struct list known = {0};
    int status = CLI_EXIT_OK;

    for (size_t i = 0; i < json_array_size(designated); i++)
        list_add(&known, json_string_value(json_array_get(designated, i)));
    for (size_t i = 0; status == CLI_EXIT_OK && i < call->accounts.count; i++)
        if (!list_has(&known, call->accounts.items[i]))
            status = check_records(call, call->accounts.items[i], &known);
    return status;
}
