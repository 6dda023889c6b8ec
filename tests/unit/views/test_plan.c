#include "agent/lib/cleanup.h"
#include "agent/session/files/plan.h"
#include "tests/unit/unit.h"
#include "tests/unit/views/scratch.h"

static struct plan *plan_for(const char *policy)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    struct plan *plan = NULL;

    scratch_open();
    settings = scratch_settings(policy);
    scratch_close();
    CU_ASSERT_FATAL(plan_new(scratch_account(), settings, &plan) == 0);
    return plan;
}

static void test_lists_become_rules(void)
{
    CLEANUP(plan_unrefp)
    struct plan *plan =
        plan_for("sandbox = { filesystem = { denyWrite = [\"a\"]; };"
                 "  credentials = { files = ({path=\"~/k\"; mode=\"deny\";}); }; };");

    CU_ASSERT(list_has(&plan->lines, "W!/home/work"));
    CU_ASSERT(list_has(&plan->lines, "d!/home/work/a"));
    CU_ASSERT(list_has(&plan->lines, "c!/home/k"));
    CU_ASSERT(list_has(&plan->lines, "s!/etc/paddock"));
    CU_ASSERT_EQUAL(plan->flags, PLAN_RESERVE | PLAN_NEW_SOCKETS);
}

static void test_a_plan_is_read_back_from_its_lines(void)
{
    CLEANUP(plan_unrefp) struct plan *copy = NULL, *plan = NULL;
    char garbage[] = "no plan";

    plan = plan_for("privateHome = true; sandbox = { protectedPaths = { searchDepth = 3; }; };");
    CU_ASSERT_FATAL(plan_parse(plan->lines.items, plan->lines.count, &copy) == 0);
    CU_ASSERT(copy && list_equal(&plan->lines, &copy->lines) && copy->search_depth == 3 &&
              (copy->flags & PLAN_PRIVATE_HOME) && !plan_is_outdated(copy, plan));
    CU_ASSERT_EQUAL(plan_parse((char *[]){garbage}, 1, &copy), -EBADMSG);
}

static void test_only_file_rules_outdate_a_plan(void)
{
#define DENY(list) "sandbox = { filesystem = { denyRead = [" list "]; }; };"
#define NESTED(value) "sandbox = { allowNestedUserNamespaces = " value "; };"
    static const struct {
        const char *then, *now;
        bool outdated;
    } cases[] = {
        {DENY("\"a\", \"b\""), "# a comment\ncontact = \"x\";" DENY("\"b\", \"a\""), false},
        {DENY("\"a\""), DENY("\"a\", \"b\""), true},
        {DENY("\"a\", \"b\""), DENY("\"a\""), true},
        {DENY("\"a\""), "privateHome = true;" DENY("\"a\""), true},
        {NESTED("true"), NESTED("false"), true},
        {NESTED("false"), NESTED("true"), false},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(plan_unrefp) struct plan *then = plan_for(cases[i].then);
        CLEANUP(plan_unrefp) struct plan *now = plan_for(cases[i].now);

        CU_ASSERT_EQUAL(plan_is_outdated(then, now), cases[i].outdated);
    }
}

CU_TestInfo unit_tests[] = {
    {"lists become rules", test_lists_become_rules},
    {"a plan is read back from its lines", test_a_plan_is_read_back_from_its_lines},
    {"only file rules outdate a plan", test_only_file_rules_outdate_a_plan},
    CU_TEST_INFO_NULL,
};
