#include "agent/root/network/approvals.h"

#include "agent/lib/member.h"

#include <errno.h>

#define WAITING_MAX 32

int approvals_init(struct approvals *approvals)
{
    *approvals = (struct approvals){json_object(), json_object()};
    return approvals->waiting && approvals->approved ? 0 : -ENOMEM;
}

void approvals_done(struct approvals *approvals)
{
    json_decref(approvals->waiting);
    json_decref(approvals->approved);
}

const char *approvals_waiting(const struct approvals *approvals, const char *host)
{
    return json_string_value(json_object_get(json_object_get(approvals->waiting, host), "id"));
}

bool approvals_have_room(const struct approvals *approvals)
{
    return json_object_size(approvals->waiting) < WAITING_MAX;
}

int approvals_wait(struct approvals *approvals, const char *host, const char *id)
{
    return json_object_set_new(approvals->waiting, host, json_pack("{s:s}", "id", id)) < 0 ? -ENOMEM
                                                                                           : 0;
}

void approvals_settle(struct approvals *approvals, const char *host, const char *id, uint64_t until)
{
    json_object_set_new(approvals->approved, host,
                        json_pack("{s:s s:I}", "id", id, "until", (json_int_t)until));
    json_object_del(approvals->waiting, host);
}

json_t *approvals_describe(struct approvals *approvals, uint64_t now, uint64_t *next)
{
    json_t *rules = json_array(), *approval;
    const char *host;
    void *spare;

    *next = UINT64_MAX;
    json_object_foreach_safe (approvals->approved, spare, host, approval) {
        uint64_t until = (uint64_t)json_integer_value(json_object_get(approval, "until"));
        const char *id = member_text(approval, "id");

        if (until <= now) {
            json_object_del(approvals->approved, host);
            continue;
        }
        json_array_append_new(rules,
                              json_pack("{s:s, s:s+}", "pattern", host, "rule", "approval ", id));
        if (until < *next)
            *next = until;
    }
    return rules;
}
