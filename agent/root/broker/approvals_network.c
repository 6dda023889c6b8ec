#include "agent/root/broker/approvals_network.h"

#include "agent/root/broker/approvals.h"

static void answer_network(const char *refusal, uint64_t seconds, void *data)
{
    const struct approval *approval = data;
    const struct sandbox *sandbox = approval->broker->sandbox;

    if (sandbox && sandbox->egress && approval->kind != APPROVAL_HOST)
        egress_answer_request(sandbox->egress, approval->texts[APPROVAL_ID], refusal);
    else if (sandbox && sandbox->egress)
        egress_answer(sandbox->egress, approval->texts[APPROVAL_SUBJECT], refusal ? 0 : seconds);
}

static const char *ask(struct broker *broker, struct approval_question *question)
{
    CLEANUP(freep) char *error = NULL;
    struct approval *approval = NULL;

    if (!broker->sandbox || !broker->sandbox->egress)
        return NULL;
    question->digest = egress_digest(broker->sandbox->egress);
    question->answered = answer_network;
    if (approvals_ask(broker, question, &approval, &error) < 0 || !approval)
        return NULL;
    approvals_tell_commands(approval->data = approval);
    return approval->texts[APPROVAL_ID];
}

const char *approvals_ask_for_host(const char *host, uint16_t port,
                                   const struct flow_client *client, void *broker)
{
    return ask(broker, &(struct approval_question){APPROVAL_HOST, host, NULL, client->session,
                                                   .port = port, client->program});
}

int approvals_ask_for_request(const struct channel_packet *packet, const char **id, void *broker)
{
    const char *const *texts = packet->texts;
    struct approval_question question = {packet->header.type == CHANNEL_ASK_PUSH ? APPROVAL_PUSH
                                                                                 : APPROVAL_REQUEST,
                                         texts[ASK_SHOWN],
                                         NULL,
                                         texts[CLIENT_SESSION],
                                         .recorded = texts[ASK_RECORDED],
                                         .port = packet->header.port,
                                         texts[CLIENT_PROGRAM]};

    return approvals_is_granted(broker, &question) || (*id = ask(broker, &question)) ? 0 : -EBUSY;
}
