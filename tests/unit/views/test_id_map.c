#include "agent/root/mounts/id_map.h"

#include "agent/lib/cleanup.h"
#include "tests/unit/unit.h"

static void test_neighbours_share_a_line(void)
{
    static const gid_t gids[] = {1000, 27, 1001, 27, 4294967294U, 1003};
    struct gid_set set = {0};
    CLEANUP(freep) char *lines = NULL;

    for (size_t i = 0; i < COUNT(gids); i++)
        gid_set_add(&set, gids[i]);
    lines = id_map_lines(&set);
    CU_ASSERT_STRING_EQUAL(lines, "27 27 1\n1000 1000 2\n1003 1003 1\n4294967294 4294967294 1\n");
    free(set.all);
}

static bool is_mapped(const char *lines, gid_t gid)
{
    for (char *rest; *lines; lines = rest + 1) {
        unsigned long first = strtoul(lines, &rest, 10), same = strtoul(rest, &rest, 10);
        unsigned long count = strtoul(rest, &rest, 10);

        if (first == same && gid >= first && gid - first < count)
            return true;
    }
    return false;
}

static void test_a_directorys_many_groups_fit_the_kernel(void)
{
    struct gid_set set = {0};
    CLEANUP(freep) char *lines = NULL;
    unsigned seed = 20;

    gid_set_add(&set, 1000);
    for (int i = 0; i < 3000; i++)
        gid_set_add(&set, 1500000000 + rand_r(&seed) % 1000000);
    lines = id_map_lines(&set);
    CU_ASSERT(strlen(lines) < 4096);
    for (size_t i = 0; i < set.count; i++)
        CU_ASSERT(is_mapped(lines, set.all[i]));
    CU_ASSERT_FALSE(is_mapped(lines, 0));
    CU_ASSERT_FALSE(is_mapped(lines, 1001));
    free(set.all);
}

CU_TestInfo unit_tests[] = {
    {"neighbours share a line", test_neighbours_share_a_line},
    {"a directory's many groups fit the kernel", test_a_directorys_many_groups_fit_the_kernel},
    CU_TEST_INFO_NULL,
};
