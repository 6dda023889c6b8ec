#include "agent/proxy/gate_approval.h"

#include "agent/lib/text.h"
#include "agent/proxy/gate_record.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

/* As `why request` takes it, and with all that the server will act on but the body. */
static char *describe_request(const struct gate *gate)
{
    const struct connection *connection = gate->connection;
    bool is_secure = connection->server.tls;
    char authority[DOMAIN_AUTHORITY_MAX], *text;

    domain_authority_format(
        connection->host.name,
        connection->port == (is_secure ? HTTPS_PORT : HTTP_PORT) ? 0 : connection->port, authority);
    text = text_format("%s %s://%s%s%s%s", gate->method, is_secure ? "https" : "http", authority,
                       gate->target, gate->request.method ? "" : " with a second method",
                       gate->upgrades ? " as a WebSocket" : "");
    for (size_t i = 0; i < gate->request.mutations.count; i++) {
        CLEANUP(freep) char *before = text;

        text = text_format("%s%s %s", before, i == 0 ? " with the mutation" : ",",
                           gate->request.mutations.items[i]);
    }
    return text;
}

static void ask(struct gate *gate, const struct push_command *command)
{
    static uint32_t last;
    const struct report_subject subject = connection_subject(gate->connection);
    CLEANUP(freep) char *place = command ? gate_repository(gate) : gate_describe(gate);
    CLEANUP(freep)
    char *shown = command ? text_format("%s %s from %s to %s", place, command->ref, command->old,
                                        command->new)
                          : describe_request(gate);

    _Static_assert(CHANNEL_TEXT_MAX == 511, "the text below states the limit");
    if (strlen(shown) > CHANNEL_TEXT_MAX) {
        gate->question.refusal =
            copy_text("it needs approval, but at most 511 bytes can be shown to an approver");
        return;
    }
    gate->question.serial = ++last ? last : ++last;
    gate->question.about = command ? command->ref : "";
    *gate->question.id = '\0';
    report_question(&subject, &(struct channel_packet){
                                  {command ? CHANNEL_ASK_PUSH : CHANNEL_ASK_REQUEST,
                                   .number = gate->question.serial},
                                  {[ASK_SHOWN] = shown, [ASK_RECORDED] = command ? shown : place}});
}

int gate_await_approval(struct gate *gate, const struct push_command *command,
                        struct rules_decision *decision)
{
    struct gate_question *question = &gate->question;
    bool is_granted = list_has(&question->granted, command ? command->ref : "");

    if (!is_granted && !question->serial && !question->refusal)
        ask(gate, command);
    if (!is_granted && !question->refusal)
        return -EINPROGRESS;
    decision->verdict = is_granted ? RULES_ALLOW : RULES_DENY;
    decision->reason = is_granted ? "an approver allowed it" : question->refusal;
    return 0;
}

bool gate_hear(struct gate *gate, const struct channel_packet *packet)
{
    struct gate_question *question = &gate->question;
    const char *id = packet->texts[TEXT_RULE];

    if (!question->serial || (packet->header.number ? packet->header.number != question->serial
                                                    : !id || !streq(id, question->id)))
        return false;
    if (packet->header.number && id) {
        snprintf(question->id, sizeof(question->id), "%s", id);
        return false;
    }
    question->serial = 0;
    question->refusal = copy_text(packet->texts[TEXT_REASON]);
    if (!question->refusal)
        list_add(&question->granted, question->about);
    return true;
}
