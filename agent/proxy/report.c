#include "agent/proxy/report.h"

#include "agent/lib/cleanup.h"

static uint32_t n_allowed;

static void report(enum channel_type type, const struct report_subject *subject,
                   const struct rules_decision *decision)
{
    struct domain_host address = {0};

    if (subject->address)
        domain_host_from_address(subject->address, &address);

    const struct channel_packet packet = {
        {type, subject->port, decision->line},
        {
            [TEXT_HOST] = *subject->host ? subject->host : "?",
            [TEXT_ROUTE] = subject->route,
            [TEXT_ADDRESS] = address.name,
            [TEXT_KEY] = decision->key,
            [TEXT_RULE] = decision->rule,
            [TEXT_SOURCE] = decision->source,
            [TEXT_REASON] = decision->reason,
        },
    };
    if (channel_send(CHANNEL_FD, &packet, -1) < 0)
        _exit(EXIT_FAILURE);
    n_allowed += type == CHANNEL_ALLOWED;
}

uint32_t report_count_allowed(void)
{
    return n_allowed;
}

void report_decision(const struct report_subject *subject, const struct rules_decision *decision)
{
    report(decision->verdict == RULES_ALLOW ? CHANNEL_ALLOWED : CHANNEL_DENIED, subject, decision);
}

void report_event(enum channel_type type, const struct report_subject *subject, const char *name)
{
    report(type, subject, &(struct rules_decision){.rule = name});
}
