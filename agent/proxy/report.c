#include "agent/proxy/report.h"

#include "agent/proxy/clients.h"

#include "agent/lib/cleanup.h"

static uint32_t n_allowed;

static void send_packet(const struct channel_packet *packet)
{
    if (channel_send(CHANNEL_FD, packet, -1) < 0)
        _exit(EXIT_FAILURE);
}

void report_close(uint32_t serial, uint64_t bytes_in, uint64_t bytes_out)
{
    char in[24], out[24];

    snprintf(in, sizeof(in), "%ju", (uintmax_t)bytes_in);
    snprintf(out, sizeof(out), "%ju", (uintmax_t)bytes_out);
    send_packet(&(struct channel_packet){{CHANNEL_CLOSED, .number = serial},
                                         {[TEXT_RULE] = in, [TEXT_KEY] = out}});
}

static void report(enum channel_type type, const struct report_subject *subject,
                   const struct rules_decision *decision)
{
    struct channel_packet client = {{CHANNEL_CLIENT, .number = subject->serial}};
    CLEANUP(wire_clear) struct wire_message found = {0};
    struct domain_host address = {0};

    if (subject->address)
        domain_host_from_address(subject->address, &address);

    struct channel_packet packet = {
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
    bool has_client = subject->serial > 0 && type != CHANNEL_ASK;

    if (subject->serial > 0 && type != CHANNEL_INJECTED)
        clients_find(subject->ends, type == CHANNEL_ASK ? &packet : &client, &found);
    if (has_client)
        send_packet(&client);
    send_packet(&packet);
    n_allowed += type == CHANNEL_ALLOWED || (type == CHANNEL_DENIED && has_client);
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

void report_request(const struct report_subject *subject, const struct rules_decision *decision,
                    const struct channel_packet *packet)
{
    struct channel_packet whole = *packet;
    char serial[16];

    snprintf(serial, sizeof(serial), "%u", subject->serial);
    whole.header = (struct channel_header){packet->header.type, subject->port, decision->line};
    whole.texts[TEXT_HOST] = subject->host;
    whole.texts[TEXT_SERIAL] = serial;
    whole.texts[TEXT_VERDICT] = decision->verdict == RULES_ALLOW ? "allow" : "deny";
    whole.texts[TEXT_KEY] = decision->key;
    whole.texts[TEXT_RULE] = decision->rule;
    whole.texts[TEXT_SOURCE] = decision->source;
    whole.texts[TEXT_REASON] = decision->reason;
    send_packet(&whole);
}

void report_question(const struct report_subject *subject, struct channel_packet *packet)
{
    CLEANUP(wire_clear) struct wire_message found = {0};

    packet->header.port = subject->port;
    packet->texts[TEXT_HOST] = subject->host;
    clients_find(subject->ends, packet, &found);
    send_packet(packet);
}

void report_need_of_socket(uint32_t serial, int family)
{
    send_packet(&(struct channel_packet){{CHANNEL_OWN_SOCKET, (uint16_t)family, serial}});
}
