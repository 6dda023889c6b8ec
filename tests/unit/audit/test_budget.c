#include "agent/lib/audit/budget.h"
#include "agent/lib/audit/counter.h"
#include "agent/lib/audit/record.h"
#include "tests/unit/unit.h"

#include <sys/param.h>

#define HOUR (3600 * SECOND)

/* Over two hours the journal gets the first burst and two hours' worth: no more, and little less.
 */
static void the_journal_gets_what_the_budget_says(void)
{
    unsigned seed = 11;

    for (int round = 0; round < 10; round++) {
        uint64_t start = rand_r(&seed), records = 0, long_bytes = 0;
        struct budget budget = {0};

        for (uint64_t now = start; now < start + 2 * HOUR; now += rand_r(&seed) % 40000) {
            size_t size = 200 + rand_r(&seed) % (rand_r(&seed) % 8 ? 4000 : 300000);
            enum budget_verdict verdict = budget_spend(&budget, size, now);

            if (verdict != BUDGET_NOTHING)
                records += MIN(size, BUDGET_SHORT_RECORD) + BUDGET_OVERHEAD;
            if (verdict == BUDGET_WHOLE)
                long_bytes += size - MIN(size, BUDGET_SHORT_RECORD);
            if (verdict == BUDGET_CUT)
                CU_ASSERT(size > BUDGET_SHORT_RECORD);
        }
        CU_ASSERT_DOUBLE_EQUAL((double)records / BUDGET_RECORD_BYTES_PER_HOUR, 3, 0.02);
        CU_ASSERT_DOUBLE_EQUAL((double)long_bytes / BUDGET_LONG_BYTES_PER_HOUR, 3, 0.02);
    }
}

static void a_cut_splits_no_character(void)
{
    for (size_t limit = 2; limit < 16; limit++) {
        CLEANUP(record_done) struct record record = {0};
        CLEANUP(freep) char *body = NULL;
        size_t size, cut;

        record_add(&record, "", "A", "\u20ac\u00e9\U0001f40ex\u20ac");
        size = record_size(&record);
        cut = record_cut(&record, limit);
        CU_ASSERT(record_size(&record) <= limit && record_size(&record) + cut == size);
        body = record_as_body(&record);
        CU_ASSERT_PTR_NOT_NULL(body);
    }
}

CU_TestInfo unit_tests[] = {
    {"the journal gets what the budget says", the_journal_gets_what_the_budget_says},
    {"a cut splits no character", a_cut_splits_no_character},
    CU_TEST_INFO_NULL,
};
