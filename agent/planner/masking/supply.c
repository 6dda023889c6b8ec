#include "agent/planner/masking/supply.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/planner/masking/authority.h"
#include "managed/file.h"

#include <stdint.h>

/* NULL, which equals nothing, if the file's times cannot vouch for its content. */
static json_t *stamp_of(const char *file)
{
    const struct file_stamp stamp = file_stamp(file);
    const struct stat *status = &stamp.status;

    if (stamp.recent)
        return NULL;
    return json_sprintf("%d %ju %ju %jd %jd.%ld", stamp.error, (uintmax_t)status->st_dev,
                        (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                        (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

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

static void record_change(const char *account, const char *name, const char *file,
                          const char *problem)
{
    CLEANUP(freep)
    char *reason = problem ? text_format("withdrawn: %s", problem)
                           : text_format("replaced: %s has a new value", file);

    audit_record(AUDIT_CREDENTIAL_CHANGED,
                 AUDIT_FIELDS({"ACCOUNT", account}, {"CREDENTIAL", name}, {"REASON", reason}),
                 "%s's credential %s was %s", account, name, reason ? reason : "changed");
}

int supply_read(json_t *secrets, const struct secrets_source *source, const char *file,
                const char *account, char **masked, bool *changed, char **error)
{
    json_auto_t *stamp = stamp_of(file);
    CLEANUP(freep) char *text = NULL;
    bool was_supplied = first_from(secrets, source->origin), differs = false;
    int result = authority_read_file(file, true, &text, error);

    if (result < 0)
        differs = secrets_withdraw(secrets, source->origin);
    else
        result = secrets_mask(secrets, source, text, &differs, error);
    /* A failure may pass with no change to the file, as when descriptors ran out. */
    bool is_lasting = result == 0 || result == -ENOENT || result == -ENODATA || result == -EINVAL;
    set_stamps(secrets, source->origin, is_lasting ? stamp : NULL);
    *changed |= differs;
    if (differs && was_supplied && account) {
        const char *problem = *error ? *error : "out of memory";

        record_change(account, source->name, file, result < 0 ? problem : NULL);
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
    json_auto_t *stamp = secret ? stamp_of(file) : NULL;

    return !secret || json_equal(stamp, json_object_get(secret, "stamp"))
               ? NULL
               : member_text(secret, "name");
}
