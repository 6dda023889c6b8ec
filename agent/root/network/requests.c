#include "agent/root/network/requests.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/text.h"

static const char *or_any(const char *text)
{
    return text ? text : "*";
}

char *requests_describe(const struct channel_packet *packet)
{
    const char *const *texts = packet->texts;
    char target[TARGET_MAX];

    if (packet->header.type == CHANNEL_PUSH)
        return text_format("a push to %s %s", or_any(texts[PUSH_REPOSITORY]),
                           or_any(texts[PUSH_REF]));
    return text_format("%s %s%s", or_any(texts[TEXT_METHOD]), tally_target(packet, target),
                       texts[TEXT_PATH] ? texts[TEXT_PATH] : "");
}

int requests_write(const char *account, const char *policy, const struct tally *sum,
                   const struct flow *flow)
{
    const struct flow none = {0}, *one = flow ? flow : &none;
    const char *const *texts = sum->packet.texts, *reason = texts[TEXT_REASON];
    CLEANUP(freep) char *what = requests_describe(&sum->packet);
    bool is_push = sum->packet.header.type == CHANNEL_PUSH;

    return audit_record(
        is_push ? AUDIT_PUSH : AUDIT_REQUEST,
        AUDIT_FIELDS(
            {"ACCOUNT", account}, {"POLICY", policy}, {"HOST", texts[TEXT_HOST]},
            {"PORT", TEXT_OF(sum->packet.header.port)},
            {is_push ? "REF" : "METHOD", texts[TEXT_METHOD]},
            {is_push ? "REPOSITORY" : "PATH", texts[TEXT_PATH]},
            {is_push ? "OLD" : "STATUS", texts[TEXT_STATUS]},
            {is_push ? "NEW" : "BYTES_OUT", is_push ? texts[PUSH_NEW] : TEXT_OF(sum->bytes_out)},
            {"VERDICT", texts[TEXT_VERDICT]}, {"RULE", texts[TEXT_RULE]}, {"KEY", texts[TEXT_KEY]},
            {"SOURCE", texts[TEXT_SOURCE]}, {"REASON", reason}, {"COUNT", TEXT_OF(sum->count)},
            {"SESSION", one->client.session}, {"PID", one->client.process},
            {"EXE", one->client.program}, {"CONNECTION_ID", *one->id ? one->id : NULL}),
        "%s was %s %s%s%s", account, tally_is_denial(&sum->packet) ? "denied" : "allowed", what,
        reason ? ": " : "", reason ? reason : "");
}
