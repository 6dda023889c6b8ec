#include "agent/root/network/flows.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#define FLOWS_MAX 4096

int flows_write_close(const struct flows *flows, const struct tally *sum, const struct flow *flow,
                      bool is_known)
{
    const struct flow none = {0}, *one = flow ? flow : &none;
    char storage[TARGET_MAX];

    return audit_record(
        AUDIT_EGRESS_CLOSE,
        AUDIT_FIELDS(
            {"ACCOUNT", flows->account}, {"HOST", sum->packet.texts[TEXT_HOST]},
            {"PORT", TEXT_OF(sum->packet.header.port)}, {"SESSION", one->client.session},
            {"PID", one->client.process}, {"EXE", one->client.program},
            {"CONNECTION_ID", flow ? flow->id : NULL},
            {"BYTES_IN", is_known ? TEXT_OF(sum->bytes_in) : NULL},
            {"BYTES_OUT", is_known ? TEXT_OF(sum->bytes_out) : NULL},
            {"SECONDS", flow ? TEXT_OF((clock_now(CLOCK_MONOTONIC) - one->opened) / SECOND) : NULL},
            {"COUNT", TEXT_OF(flow ? 1 : sum->count)},
            {"REASON", is_known ? NULL : "the egress worker ended, and its counts with it"}),
        "%s sent %s bytes to %s and got %s", flows->account,
        is_known ? TEXT_OF(sum->bytes_out) : "?", tally_target(&sum->packet, storage),
        is_known ? TEXT_OF(sum->bytes_in) : "?");
}

const struct flow *flows_identify(struct flows *flows)
{
    static const struct flow none;
    struct flow *flow = flows->reported;
    sd_id128_t random;

    if (flow && !*flow->id && sd_id128_randomize(&random) >= 0)
        sd_id128_to_string(random, flow->id);
    return flow ? flow : &none;
}

static void close_flow(struct flows *flows, struct flow **link, const struct channel_packet *counts)
{
    struct flow *flow = *link;
    struct tally *sum = flow->destination;

    if (sum && !*flow->id && counts)
        sum = flows->count_later(flows->data, &sum->packet);
    if (sum && counts && counts->texts[TEXT_RULE] && counts->texts[TEXT_KEY]) {
        sum->bytes_in += strtoull(counts->texts[TEXT_RULE], NULL, 10);
        sum->bytes_out += strtoull(counts->texts[TEXT_KEY], NULL, 10);
    }
    if (sum && *flow->id)
        flows_write_close(flows, sum, flow, counts != NULL);
    *link = flow->next;
    flows->count--;
    free(flow->destination);
    free(flow->client.session);
    free(flow->client.process);
    free(flow->client.program);
    free(flow);
}

void flows_close_all(struct flows *flows)
{
    flows->reported = NULL;
    while (flows->open)
        close_flow(flows, &flows->open, NULL);
}

const struct flow *flows_find(const struct flows *flows, uint32_t serial)
{
    const struct flow *flow = flows->open;

    while (flow && flow->serial != serial)
        flow = flow->next;
    return flow;
}

void flows_follow(struct flows *flows, const struct channel_packet *packet)
{
    struct flow **link = &flows->open;

    while (*link && (*link)->serial != packet->header.number)
        link = &(*link)->next;
    flows->reported = NULL;
    if (packet->header.type == CHANNEL_CLOSED) {
        if (*link)
            close_flow(flows, link, packet);
        return;
    }
    if (!*link) {
        if (flows->count == FLOWS_MAX)
            flows_close_all(flows);
        struct flow *flow = allocate(1, sizeof(*flow));

        *flow = (struct flow){flows->open, packet->header.number, clock_now(CLOCK_MONOTONIC)};
        flow->client = (struct flow_client){copy_text(packet->texts[CLIENT_SESSION]),
                                            copy_text(packet->texts[CLIENT_PROCESS]),
                                            copy_text(packet->texts[CLIENT_PROGRAM])};
        *(link = &flows->open) = flow;
        flows->count++;
    }
    flows->reported = *link;
}
