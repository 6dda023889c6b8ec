/* The order in which paddock-log takes records, with a ledger that only notes them. */
#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"
#include "agent/log/ledger.h"
#include "agent/log/turns.h"
#include "tests/unit/unit.h"

#define START (1000 * SECOND)

static struct entries queue = TAILQ_HEAD_INITIALIZER(queue);
static char taken[64]; /* the last letter of each record's account, or ! for root's own */
static uint64_t bytes_taken;

ssize_t ledger_add(struct entries *waiting, struct log_entry *entry)
{
    const char *name = strchr(entry->head.account, '\0');
    size_t size = entry->head.frame.size;

    if (strlen(taken) < sizeof(taken) - 1)
        taken[strlen(taken)] = (char)(*entry->head.account ? name[-1] : '!');
    bytes_taken += size + BUDGET_OVERHEAD;
    TAILQ_REMOVE(waiting, entry, links);
    free(entry);
    return (ssize_t)size;
}

/* The names here have a slash, so that no file marks them as slowed. */
static void add(const char *account, uint64_t stamp, size_t size)
{
    struct log_entry *entry = allocate(1, sizeof(*entry));

    snprintf(entry->head.account, sizeof(entry->head.account), "%s", account);
    entry->head.frame = (struct queue_frame){size, 0, stamp};
    TAILQ_INSERT_TAIL(&queue, entry, links);
}

/* Gives the time at which there is more to do. */
static uint64_t run(uint64_t now, bool unlimited)
{
    struct round round;

    memset(taken, 0, sizeof(taken));
    do {
        round = (struct round){now, unlimited};
        turns_take(&queue, &round);
    } while (round.has_taken);
    return round.next;
}

static void accounts_take_turns_and_roots_records_keep_their_place(void)
{
    static const char *const accounts[] = {"1/a", "1/a", "1/a", "1/b", "1/b", "", "1/b", "1/a"};

    for (size_t i = 0; i < COUNT(accounts); i++)
        add(accounts[i], i, 100);
    CU_ASSERT_EQUAL(run(START, false), UINT64_MAX);
    CU_ASSERT_STRING_EQUAL(taken, "ababa!ba");
}

static void a_record_from_after_the_round_began_waits_for_the_next(void)
{
    add("2/a", START + 1, 100);
    CU_ASSERT(run(START, false) <= START + 1 && streq(taken, ""));
    run(START + 1, false);
    CU_ASSERT_STRING_EQUAL(taken, "a");
}

static void an_account_in_debt_holds_up_only_itself(void)
{
    uint64_t repaid;

    add("3/a", 0, BUDGET_BURST + BUDGET_PER_SECOND - BUDGET_OVERHEAD);
    add("3/a", 1, 100);
    add("", 2, 100);
    add("3/b", 3, 100);
    repaid = run(START, false);
    CU_ASSERT(repaid == START + SECOND && streq(taken, "a!b"));
    CU_ASSERT(run(repaid - 1, false) == repaid && streq(taken, ""));
    CU_ASSERT(run(repaid, false) == UINT64_MAX && streq(taken, "a"));

    add("3/a", 4, 100);
    CU_ASSERT(run(repaid, false) > repaid && streq(taken, ""));
    CU_ASSERT(run(repaid, true) == UINT64_MAX && streq(taken, "a"));
}

static void a_flood_gets_what_the_budget_says(void)
{
    unsigned seed = 11;

    bytes_taken = 0;
    for (uint64_t now = START, next; now < START + 600 * SECOND;) {
        if (TAILQ_EMPTY(&queue))
            add("4/a", now, 200 + rand_r(&seed) % (rand_r(&seed) % 8 ? 4000 : 300000));
        if ((next = run(now, false)) != UINT64_MAX)
            now = next;
    }
    CU_ASSERT_DOUBLE_EQUAL((double)bytes_taken / (BUDGET_BURST + 600 * BUDGET_PER_SECOND), 1, 0.01);
    run(START + 600 * SECOND, true);
}

CU_TestInfo unit_tests[] = {
    {"accounts take turns, and root's records keep their place",
     accounts_take_turns_and_roots_records_keep_their_place},
    {"a record from after the round began waits for the next",
     a_record_from_after_the_round_began_waits_for_the_next},
    {"an account in debt holds up only itself", an_account_in_debt_holds_up_only_itself},
    {"a flood gets what the budget says", a_flood_gets_what_the_budget_says},
    CU_TEST_INFO_NULL,
};
