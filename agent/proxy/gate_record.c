#include "agent/proxy/gate_record.h"

#include "agent/lib/invocation.h"
#include "agent/lib/redact/redact.h"
#include "agent/lib/text.h"
#include "managed/push_rules.h"

#define TOKEN_MIN 16

/* Some hosts take a token as a segment. A short one cannot be that, and most are short. */
static char *recorded_path(const struct gate *gate)
{
    CLEANUP(wipep) char *path = must(strndup(gate->target, strcspn(gate->target, "?#")));
    CLEANUP(buffer_clear) struct buffer recorded = {0};

    if (*path != '/')
        return copy_text("?");
    for (char *rest = path + 1, *segment; (segment = strsep(&rest, "/"));) {
        CLEANUP(list_clear) struct list masks = {0};
        CLEANUP(freep) char *safe = NULL;

        if (strlen(segment) >= TOKEN_MIN) {
            redact_find("path", (const char *[]){"path", segment, NULL}, &masks);
            safe = invocation_redact(segment, (const char *[]){NULL}, masks.items[masks.count - 1]);
        }
        buffer_printf(&recorded, "/%s", safe ? safe : segment);
    }
    return must(strndup(buffer_data(&recorded), buffer_length(&recorded)));
}

char *gate_describe(const struct gate *gate)
{
    CLEANUP(freep) char *path = recorded_path(gate);
    char authority[DOMAIN_AUTHORITY_MAX];

    return text_format(
        "%.32s %s%.300s", gate->method,
        domain_authority_format(gate->connection->host.name, gate->connection->port, authority),
        path);
}

char *gate_repository(const struct gate *gate)
{
    CLEANUP(freep) char *path = recorded_path(gate);
    const char *service = strstr(path, PUSH_SERVICE);

    return text_format("%s%.*s", gate->connection->host.name,
                       (int)(service ? (size_t)(service - path) : strlen(path)), path);
}

static void report(const struct gate *gate, const struct rules_decision *decision,
                   struct channel_packet *packet)
{
    struct report_subject subject = connection_subject(gate->connection);

    subject.serial = gate->serial;
    subject.port = gate->request.port;
    report_request(&subject, decision, packet);
}

void gate_record(const struct gate *gate, const struct rules_decision *decision)
{
    CLEANUP(freep) char *path = recorded_path(gate);
    char status[16], bytes[24];

    snprintf(status, sizeof(status), "%u", gate->status);
    snprintf(bytes, sizeof(bytes), "%ju", (uintmax_t)gate->bytes_out);
    report(gate, decision,
           &(struct channel_packet){{CHANNEL_REQUEST},
                                    {[TEXT_METHOD] = gate->method,
                                     [TEXT_PATH] = path,
                                     [TEXT_STATUS] = gate->status ? status : NULL,
                                     [TEXT_BYTES] = bytes}});
}

void gate_record_push(const struct gate *gate, const struct push_command *command,
                      const struct rules_decision *decision)
{
    CLEANUP(freep) char *repository = gate_repository(gate);

    report(gate, decision,
           &(struct channel_packet){{CHANNEL_PUSH},
                                    {[PUSH_REPOSITORY] = repository,
                                     [PUSH_REF] = command->ref,
                                     [PUSH_OLD] = command->old,
                                     [PUSH_NEW] = command->new}});
}
