#include "agent/root/network/hosts.h"

#include "agent/lib/member.h"

#define WAITING_MAX 32

void hosts_done(struct hosts *hosts)
{
    json_decref(hosts->waiting);
    json_decref(hosts->approved);
}

const char *hosts_waiting(const struct hosts *hosts, const char *host)
{
    return json_string_value(json_object_get(hosts->waiting, host));
}

bool hosts_have_room(const struct hosts *hosts)
{
    return json_object_size(hosts->waiting) < WAITING_MAX;
}

void hosts_wait(struct hosts *hosts, const char *host, const char *id)
{
    json_object_set_new(hosts->waiting, host, json_string(id));
}

void hosts_settle(struct hosts *hosts, const char *host, const char *id, uint64_t until)
{
    json_object_set_new(hosts->approved, host,
                        json_pack("{s:s s:I}", "id", id, "until", (json_int_t)until));
    json_object_del(hosts->waiting, host);
}

json_t *hosts_describe(struct hosts *hosts, uint64_t now, uint64_t *next)
{
    json_t *rules = json_array(), *approval;
    const char *host;
    void *spare;

    *next = UINT64_MAX;
    json_object_foreach_safe (hosts->approved, spare, host, approval) {
        uint64_t until = (uint64_t)json_integer_value(json_object_get(approval, "until"));
        const char *id = member_text(approval, "id");

        if (until <= now) {
            json_object_del(hosts->approved, host);
            continue;
        }
        json_array_append_new(rules,
                              json_pack("{s:s, s:s+}", "pattern", host, "rule", "approval ", id));
        if (until - now < *next)
            *next = until - now;
    }
    return rules;
}
