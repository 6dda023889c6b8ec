#include "agent/lib/cleanup.h"
#include "agent/lib/reader/timestamp.h"
#include "tests/unit/unit.h"

#include <time.h>

/* 2026-03-30T10:00:00Z: the day after this zone's clocks went forward. */
#define NOW (1774864800 * SECOND)
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static void accepted_forms(void)
{
    static const char *const rows[][2] = {
        {"now", "2026-03-30T12:00:00+0200"},
        {"today", "2026-03-30T00:00:00+0200"},
        {"yesterday", "2026-03-29T00:00:00+0100"},
        {"2026-03-17", "2026-03-17T00:00:00+0100"},
        {"2026-03-17 14:30", "2026-03-17T14:30:00+0100"},
        {"2026-03-17 14:30:05 UTC", "2026-03-17T15:30:05+0100"},
        {"2026-03-17T14:30:05Z", "2026-03-17T15:30:05+0100"},
        {"2026-03-17T14:30:05-05:00", "2026-03-17T20:30:05+0100"},
        {"2026-03-17T14:30:05+0100", "2026-03-17T14:30:05+0100"},
        {"09:15", "2026-03-30T09:15:00+0200"},
        {"2h ago", "2026-03-30T10:00:00+0200"},
        {"1 week ago", "2026-03-23T11:00:00+0100"},
        {"-30min", "2026-03-30T11:30:00+0200"},
        {"@1774864860", "2026-03-30T12:01:00+0200"},
    };

    setenv("TZ", ZONE, 1);
    tzset();
    for (size_t i = 0; i < COUNT(rows); i++) {
        char text[TIMESTAMP_TEXT_SIZE];
        uint64_t moment = 0;

        CU_ASSERT_EQUAL(timestamp_parse(rows[i][0], NOW, &moment), 0);
        CU_ASSERT_STRING_EQUAL(timestamp_format(moment, text), rows[i][1]);
    }
}

static void refused_forms(void)
{
    static const char *const rows[] = {
        "",   "2026-02-30", "2026-03-17 25:00", "2026-03-17 noon",      "2h",
        "-2", "@",          "1 month ago",      "@9999999999999999999",
    };
    uint64_t moment;

    for (size_t i = 0; i < COUNT(rows); i++)
        CU_ASSERT_EQUAL(timestamp_parse(rows[i], NOW, &moment), -EINVAL);
}

CU_TestInfo unit_tests[] = {
    {"accepted forms", accepted_forms},
    {"refused forms", refused_forms},
    CU_TEST_INFO_NULL,
};
