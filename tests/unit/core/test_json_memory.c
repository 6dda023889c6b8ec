#include "agent/lib/spawn.h"
#include "tests/unit/freed.h"
#include "tests/unit/unit.h"

#include <jansson.h>
#include <stdint.h>
#include <sys/resource.h>

static void a_dropped_value_is_wiped(void)
{
    json_t *value = json_loads("{\"real\": \"" SECRET "\", \"" SECRET "\": 1}", 0, NULL);

    CU_ASSERT_PTR_NOT_NULL(value);
    json_decref(value);
    CU_ASSERT(n_freed > 0);
    CU_ASSERT_EQUAL(n_freed_with_secret, 0);
}

static int ask_for_too_much(void *unused)
{
    json_malloc_t take;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    json_get_alloc_funcs(&take, NULL);
    take(SIZE_MAX / 2);
    return 0;
}

static void a_failed_allocation_ends_the_process(void)
{
    int status = spawn_wait(spawn(&(struct spawn){.call = ask_for_too_much}));

    CU_ASSERT(status > 0 && status != 127);
}

CU_TestInfo unit_tests[] = {
    {"a dropped value is wiped", a_dropped_value_is_wiped},
    {"a failed allocation ends the process", a_failed_allocation_ends_the_process},
    CU_TEST_INFO_NULL,
};
