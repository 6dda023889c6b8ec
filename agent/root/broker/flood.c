#include "agent/root/broker/flood.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/text.h"

#define FLOOD_RECORDS_MAX 20

static int end_flood(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;
    const char *name = identity_name(broker);
    const char *count = TEXT_OF(broker->n_refusals - FLOOD_RECORDS_MAX);

    if (broker->n_refusals > FLOOD_RECORDS_MAX)
        audit_record(
            AUDIT_REFUSED,
            AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", broker->flood_reason}, {"COUNT", count}),
            "%s: refused %s more requests; the last: %s", name, count, broker->flood_reason);
    broker->n_refusals = 0;
    return 0;
}

void flood_record_refusal(struct broker *broker, const char *reason)
{
    const char *name = identity_name(broker);

    if (broker->n_refusals++ == 0)
        loop_set_timer(broker->event, &broker->flood_end, SECOND, end_flood, broker);
    if (broker->n_refusals > FLOOD_RECORDS_MAX)
        snprintf(broker->flood_reason, sizeof(broker->flood_reason), "%s", reason);
    else
        audit_record(AUDIT_REFUSED, AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", reason}),
                     "%s: refused: %s", name, reason);
}

void flood_end(struct broker *broker)
{
    end_flood(NULL, 0, broker);
}
