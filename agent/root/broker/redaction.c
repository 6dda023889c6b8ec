#include "agent/root/broker/redaction.h"

#include "agent/lib/designation.h"
#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/process.h"

#define ENVIRONMENT_READ_MAX (128 << 10)

const char **redaction_names(const struct broker *broker, unsigned flags)
{
    const struct wire_message *terms = &broker->policy.terms;
    const char tags[] = {POLICY_DENIED, POLICY_MASKED, flags & START_SCRUB ? POLICY_SCRUBBED : '\0',
                         '\0'};
    const char **names = allocate(2, sizeof(*names));
    size_t count = 0;

    for (const char *tag = tags; *tag; tag++)
        WIRE_EACH (name, terms, *tag) {
            names = grow(names, count, sizeof(*names));
            names[count++] = name;
            names[count] = NULL;
        }
    return names;
}

/* The PAM service's connection, if the caller is in a session. */
static const struct connection *find_service(const struct connection *caller)
{
    const struct connection *other;

    LIST_FOREACH (other, &caller->broker->connections, link)
        if (other->peer.uid == 0 && *other->session && streq(other->session, caller->session))
            break;
    return other;
}

/*
 * sshd starts nothing but the login shell. Another service may start a program of the account's,
 * which could set variables and then become paddock-sh under the same parent.
 */
static bool is_sshds_shell(const struct connection *caller, const struct connection *service)
{
    const char *name = wire_get(&service->input, WIRE_SERVICE);

    return name && streq(name, "sshd") &&
           designation_is_paddock_shell(caller->broker->account->entry.pw_shell) &&
           process_is_fresh_from_service(process_parent(caller->peer.pid));
}

static bool was_started_with(const struct connection *service, const char *name, const char *value)
{
    CLEANUP(freep) char *text = must(malloc(ENVIRONMENT_READ_MAX));
    ssize_t length = process_read(service->process, "environ", text, ENVIRONMENT_READ_MAX);

    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1) {
        const char *found = environment_value(text + at, name);

        if (found && streq(found, value))
            return true;
    }
    return false;
}

const char **redaction_secrets(const struct connection *caller, unsigned flags, bool is_inside,
                               const char *const *environment)
{
    CLEANUP(freep) const char **names = redaction_names(caller->broker, flags);
    const struct connection *service = find_service(caller);
    const char **kept = names;

    for (const char **name = names; *name; name++) {
        const char *value = environment_get(environment, *name);

        if (value && (!is_inside || (service && (is_sshds_shell(caller, service) ||
                                                 was_started_with(service, *name, value)))))
            *kept++ = *name;
    }
    *kept = NULL;
    return invocation_secrets(names, environment);
}
