#include "agent/root/broker/policy.h"

#include "agent/lib/stamp.h"
#include "agent/lib/text.h"
#include "agent/root/broker/sandbox.h"

#define HINTS_MAX 512

static bool has_equal_texts(const struct wire_message *a, const struct wire_message *b, char tag)
{
    const char *left = wire_get(a, tag), *right = wire_get(b, tag);

    while (left && right && streq(left, right)) {
        left = wire_next(a, tag, left);
        right = wire_next(b, tag, right);
    }
    return !left && !right;
}

static void add_hint(struct managed *policy, const char *hint)
{
    if (!hint || list_has(&policy->hints, hint))
        return;
    if (policy->hints.count == HINTS_MAX)
        list_clear(&policy->hints);
    list_add(&policy->hints, hint);
    policy->resolved = false;
}

/* With no policy yet the table is empty, and grants nothing. */
static int resolve(void *data, const char *hint, char **error)
{
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_RESOLVE), answer = {0};
    CLEANUP(operations_clear) struct operations table = {0};
    struct broker *broker = data;
    struct managed *policy = &broker->policy;
    int result;

    add_hint(policy, hint);
    if (policy->resolved || !wire_get(&policy->lists, FIELD_LINE))
        return 0;
    wire_add_bits(&job, FIELD_FLAGS, policy->flags);
    wire_add_all(&job, FIELD_HINT, (const char *const *)policy->hints.items);
    if ((result = helper_run(broker, &broker->resolver, &job, &answer, error)) < 0)
        return result;
    if (operations_read(&answer, &table) < 0)
        return text_fail(error, -EBADMSG, "the answer of " RESOLVER_PROGRAM " cannot be read");
    policy->resolved = true;
    policy->resolved_at = broker_now(broker);
    if (table.count == 0 || has_equal_texts(&answer, &policy->table, FIELD_OPERATION))
        return 0;
    operations_sort(&table);
    operations_clear(&policy->files.table);
    wire_clear(&policy->table);
    policy->files.table = table;
    policy->table = answer;
    policy->files.generation++;
    table = (struct operations){0};
    answer = (struct wire_message){0};
    return 0;
}

static bool is_current(const struct managed *policy)
{
    WIRE_EACH (stamp, &policy->terms, POLICY_STAMP)
        if (!stamp_text_holds(stamp))
            return false;
    /* An invalid one is read each time: its cause may lie in a folder that has no stamp. */
    return !policy->fault && policy->terms.header.type != 0;
}

/* Takes both messages. */
static void replace(struct managed *policy, struct wire_message *terms, struct wire_message *lists)
{
    unsigned flags = wire_get_bits(terms, FIELD_FLAGS);

    policy->version += policy->fault || !has_equal_texts(terms, &policy->terms, FIELD_DIGEST);
    if (((flags ^ policy->flags) & CEILING_FOR_VIEWS) ||
        !has_equal_texts(lists, &policy->lists, FIELD_LINE)) {
        policy->files.version++;
        policy->resolved_at = 0;
    }
    policy->files.flags = policy->flags = flags;
    free(take_ptr(&policy->fault));
    wire_clear(&policy->terms);
    wire_clear(&policy->lists);
    policy->terms = *terms;
    policy->lists = *lists;
    *terms = *lists = (struct wire_message){0};
}

int policy_refresh(struct broker *broker, char **error)
{
    CLEANUP(wire_clear) struct wire_message terms = {0}, lists = {0};
    struct managed *policy = &broker->policy;
    int result;

    if (is_current(policy))
        return 0;
    policy->files.refresh = resolve;
    policy->files.data = broker;
    if ((result = helper_read_policy(&broker->identity, &terms, &lists, error)) == 0) {
        replace(policy, &terms, &lists);
    } else if (!policy->fault || !streq(policy->fault, *error)) {
        free(policy->fault);
        policy->fault = copy_text(*error);
        policy->version++;
    }
    return result;
}

void policy_forget(struct broker *broker)
{
    struct managed *policy = &broker->policy;

    helper_stop(&broker->planner);
    helper_stop(&broker->resolver);
    wire_clear(&policy->terms);
    wire_clear(&policy->lists);
    wire_clear(&policy->table);
    operations_clear(&policy->files.table);
    list_clear(&policy->hints);
    free(policy->fault);
    *policy = (struct managed){.version = policy->version};
}

static const char *network_ceiling(const struct broker *broker)
{
    const char *ceiling = wire_get(&broker->policy.lists, POLICY_NETWORK);

    return ceiling && !identity_is_cut_off(broker) ? ceiling : "{}";
}

/* A new ceiling goes out with the planner's new rules, or it would close what both still allow. */
int policy_plan(struct broker *broker, const struct wire_message *job, struct wire_message *result,
                char **error)
{
    struct egress *egress = broker->sandbox ? broker->sandbox->egress : NULL;
    CLEANUP(freep) char *ignored = NULL;
    int status;

    broker->policy.resolved = false;
    if (egress)
        egress_set_ceiling(egress, network_ceiling(broker));
    status = helper_run(broker, &broker->planner, job, result, error);
    if (egress)
        egress_reopen(egress, &ignored);
    return status;
}
