#include "agent/cli/audit/gaps.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/reader/reader.h"
#include "tests/unit/unit.h"

#define NUMBERS 60

static void only_roots_paddock_programs_are_believed(void)
{
    static const struct {
        const char *uid, *transport, *program, *event, *number;
        bool trusted;
    } rows[] = {
        {"0", "journal", "/usr/sbin/paddockd", "exit", "1", true},
        {"0", "journal", "/usr/sbin/paddockd (deleted)", "exit", "1", true},
        {"0", "journal", "/usr/libexec/paddock/paddock-record", "exec", "1", true},
        {"0", "journal", NULL, "enroll", "1", true},
        {"0", "journal", "/usr/sbin/sshd", "refused", NULL, true},
        {"0", "journal", "/usr/sbin/sshd", "exit", NULL, false},
        {"0", "journal", "/usr/bin/logger", "exit", "1", false},
        {"0", "journal", "/usr/bin/paddock-sh", "exit", "1", false},
        {"0", "syslog", "/usr/sbin/paddockd", "exit", "1", false},
        {"1000", "journal", "/home/agent/work/paddockd", "exit", "1", false},
        {"1000", "journal", NULL, "refused", NULL, false},
        {NULL, "journal", "/usr/sbin/paddockd", "exit", "1", false},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        json_auto_t *record = json_pack("{ss* ss ss* ss ss*}", "_UID", rows[i].uid, "_TRANSPORT",
                                        rows[i].transport, "_EXE", rows[i].program, "PADDOCK_EVENT",
                                        rows[i].event, "PADDOCK_SEQ", rows[i].number);

        CU_ASSERT_PTR_NOT_NULL(record);
        CU_ASSERT_EQUAL(reader_is_trusted(record), rows[i].trusted);
    }
}

static void add(json_t *state, const char *boot, int number)
{
    json_auto_t *record = json_pack("{ss ss so}", "_HOSTNAME", "a", "_BOOT_ID", boot, "PADDOCK_SEQ",
                                    json_sprintf("%d", number));

    gaps_add(state, record);
}

static json_int_t integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Numbers in any order, with repeats: each one is either seen or in exactly one gap. */
static void gaps_are_what_was_not_seen(void)
{
    unsigned seed = 7;

    for (int round = 0; round < 200; round++) {
        json_auto_t *state = json_object(), *report = NULL;
        int covered[NUMBERS + 1] = {0};
        const json_t *boot, *gap;
        size_t i;

        add(state, "earlier", 500);
        for (int n = 0; n < round; n++) {
            int number = 1 + rand_r(&seed) % NUMBERS;

            add(state, "later", number);
            covered[number] = 1;
        }
        CU_ASSERT_EQUAL(gaps_expect(state, "a", "later", NUMBERS), covered[NUMBERS]);
        report = gaps_report(state);
        boot = json_array_get(json_object_get(report, "boots"), 1);
        json_array_foreach (json_object_get(boot, "gaps"), i, gap)
            for (json_int_t number = integer(gap, "first"); number <= integer(gap, "last");
                 number++)
                covered[number]++;
        for (int number = 1; number <= NUMBERS; number++)
            CU_ASSERT_EQUAL(covered[number], 1);
        CU_ASSERT_EQUAL(integer(report, "missing") + integer(boot, "records"), NUMBERS);
    }
}

CU_TestInfo unit_tests[] = {
    {"only root's Paddock programs are believed", only_roots_paddock_programs_are_believed},
    {"gaps are what was not seen", gaps_are_what_was_not_seen},
    CU_TEST_INFO_NULL,
};
