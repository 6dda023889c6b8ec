#include "agent/root/broker/policy.h"

#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

static bool has_equal_texts(const struct wire_message *a, const struct wire_message *b, char tag)
{
    const char *left = wire_get(a, tag), *right = wire_get(b, tag);

    while (left && right && streq(left, right)) {
        left = wire_next(a, tag, left);
        right = wire_next(b, tag, right);
    }
    return !left && !right;
}

static void replace(struct managed *policy, struct wire_message *terms, struct wire_message *lists)
{
    unsigned flags = wire_get_bits(terms, FIELD_FLAGS);

    policy->version += policy->fault || !has_equal_texts(terms, &policy->terms, FIELD_DIGEST);
    if (((flags ^ policy->flags) & CEILING_FOR_VIEWS) ||
        !has_equal_texts(lists, &policy->lists, POLICY_FILE_RULE)) {
        policy->files.version++;
        ceiling_clear(&policy->files);
    }
    policy->files.flags = policy->flags = flags;
    free(take_ptr(&policy->fault));
    wire_move(&policy->terms, terms);
    wire_move(&policy->lists, lists);
}

static void on_read(void *data, struct wire_message *lists, const char *fault)
{
    struct broker *broker = data;
    struct managed *policy = &broker->policy;

    if (!fault) {
        replace(policy, &policy->reader.terms, lists);
    } else if (!policy->fault || !streq(policy->fault, fault)) {
        free(policy->fault);
        policy->fault = copy_text(fault);
        policy->version++;
    }
    broker_wake(broker);
}

/* An invalid one is read each time: its cause may lie in a folder that has no stamp. */
int policy_require(struct broker *broker, uint64_t since, char **error)
{
    struct managed *policy = &broker->policy;

    if (helper_is_busy(&policy->reader.helper))
        return -EINPROGRESS;
    if (policy->read_at >= since || (!policy->fault && policy_reader_is_current(&policy->reader)))
        return policy->fault ? text_fail(error, -EINVAL, "%s", policy->fault) : 0;
    if (broker_is_occupied(broker))
        return -EINPROGRESS;
    policy->read_at = clock_now(CLOCK_MONOTONIC);
    policy->reader.done = on_read;
    policy->reader.data = broker;
    policy_reader_start(&policy->reader, broker->event, &broker->identity);
    return -EINPROGRESS;
}

int policy_lend(const struct broker *broker)
{
    CLEANUP(wire_clear) struct wire_message terms = WIRE_MESSAGE(0), lists = terms;
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);

    wire_add(&terms, WIRE_TEXT, broker->account->key);
    wire_add_all(&terms, FIELD_LINE, (const char *const *)broker->policy.reader.stamps.items);
    wire_append(&terms, &broker->policy.terms);
    wire_append(&lists, &broker->policy.lists);
    return fcntl(near, F_SETFL, O_NONBLOCK) == 0 && wire_send(near, &terms) == 0 &&
                   wire_send(near, &lists) == 0
               ? take_fd(&far)
               : -1;
}

void policy_borrow(struct broker *broker, int loan)
{
    CLEANUP(wire_clear) struct wire_message terms = {0}, lists = {0};

    if (broker->policy.version > 0 || broker_is_occupied(broker) || !broker->account ||
        wire_receive(loan, &terms, WIRE_LENGTH_MAX) < 0 ||
        !wire_has(&terms, WIRE_TEXT, broker->account->key) ||
        wire_receive(loan, &lists, WIRE_LENGTH_MAX) < 0)
        return;
    WIRE_EACH (stamp, &terms, FIELD_LINE)
        list_add(&broker->policy.reader.stamps, stamp);
    replace(&broker->policy, &terms, &lists);
}

void policy_forget(struct broker *broker)
{
    struct managed *policy = &broker->policy;

    policy_reader_clear(&policy->reader);
    wire_clear(&policy->terms);
    wire_clear(&policy->lists);
    ceiling_clear(&policy->files);
    free(policy->fault);
    *policy = (struct managed){.version = policy->version, .files.rules = &policy->lists};
    broker_wake(broker);
}
