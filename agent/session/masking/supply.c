#include "agent/session/masking/supply.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"
#include "agent/session/masking/store.h"

#include <stdint.h>

static const json_t *first_from(const json_t *secrets, const char *origin)
{
    const json_t *secret;
    size_t i;

    json_array_foreach (secrets, i, secret)
        if (streq(member_text(secret, "origin"), origin))
            return secret;
    return NULL;
}

static void set_stamps(json_t *secrets, const char *origin, json_t *stamp)
{
    json_t *secret;
    size_t i;

    json_array_foreach (secrets, i, secret)
        if (streq(member_text(secret, "origin"), origin) &&
            json_object_set(secret, "stamp", stamp) < 0)
            json_object_del(secret, "stamp");
}

static void record_change(const char *name, const char *file, const char *problem)
{
    CLEANUP(freep)
    char *reason = problem ? text_format("withdrawn: %s", problem)
                           : text_format("replaced: %s has a new value", file);

    link_record(AUDIT_CREDENTIAL_CHANGED, AUDIT_FIELDS({"CREDENTIAL", name}, {"REASON", reason}),
                NULL, "'s credential %s was %s", name, reason);
}

int supply_read(json_t *secrets, const struct secrets_source *source, const char *file,
                bool on_record, char **masked, bool *changed, char **error)
{
    json_auto_t *stamp = store_stamp(file);
    CLEANUP(freep) char *text = NULL;
    bool was_supplied = first_from(secrets, source->origin), differs = false;
    int result = store_read_supply(file, true, &text, error);

    if (result < 0)
        differs = secrets_withdraw(secrets, source->origin);
    else
        result = secrets_mask(secrets, source, text, &differs, error);
    /* A failure may pass with no change to the file, as when descriptors ran out. */
    bool is_lasting = result == 0 || result == -ENOENT || result == -ENODATA || result == -EINVAL ||
                      result == -ENOMSG;
    set_stamps(secrets, source->origin, is_lasting ? stamp : NULL);
    *changed |= differs;
    if (differs && was_supplied && on_record) {
        const char *problem = *error ? *error : "out of memory";

        record_change(source->name, file, result < 0 ? problem : NULL);
    }
    if (result == 0)
        *masked = take_ptr(&text);
    else if (text)
        explicit_bzero(text, strlen(text));
    return result;
}

const char *supply_find_outdated(const json_t *secrets, const char *origin, const char *file)
{
    const json_t *secret = first_from(secrets, origin);
    json_auto_t *stamp = secret ? store_stamp(file) : NULL;

    return !secret || json_equal(stamp, json_object_get(secret, "stamp"))
               ? NULL
               : member_text(secret, "name");
}
