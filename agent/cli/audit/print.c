#include "agent/cli/audit/print.h"

#include "agent/cli/audit/ocsf.h"
#include "agent/cli/audit/table.h"

int audit_print(const struct cli_call *call, json_t *record, bool first)
{
    if (call->json || call->format) {
        json_auto_t *shown = call->format ? ocsf_event(record) : json_incref(record);
        CLEANUP(freep) char *line = must(json_dumps(shown, JSON_COMPACT));

        puts(line);
    } else {
        audit_table_record(record, first);
    }
    return ferror(stdout) ? -EIO : 0;
}
