#include "agent/lib/text.h"
#include "agent/session/files/walk.h"
#include "agent/session/files/watch.h"
#include "managed/pattern.h"
#include "tests/unit/unit.h"
#include "tests/unit/views/scratch.h"

#include <fcntl.h>
#include <ftw.h>

#define PATTERN "**/a/*.key"

static struct list expected;

static int note_match(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return pattern_matches("top/" PATTERN, path) ? list_add(&expected, path + strlen("top")) : 0;
}

static char *random_path(unsigned *seed)
{
    static const char *const names[] = {"", "/a", "/a", "/b", "/c.key"};
    const char *first = names[1 + rand_r(seed) % 4], *second = names[rand_r(seed) % 5];

    return text_format("top%s%s%s", first, second, names[rand_r(seed) % 5]);
}

static void change_something(unsigned *seed)
{
    CLEANUP(freep) char *path = random_path(seed), *other = random_path(seed);

    switch (rand_r(seed) % 8) {
    case 0:
        scratch_remove(path);
        break;
    case 1:
        rename(path, other);
        break;
    case 2:
        renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE);
        break;
    case 3:
        mknod(path, S_IFREG | 0644, 0);
        break;
    default:
        mkdir(path, 0755);
    }
}

static void follow_random_changes(bool watch)
{
    CLEANUP(walks_freep) struct walks *walks = NULL;
    CLEANUP(list_clear) struct list patterns = {0}, last = {0};
    struct walk *walk = NULL;
    uint64_t version = 0, last_version = 0;
    unsigned seed = 7, changes = 0;
    int root = scratch_open();

    scratch_make("top/");
    list_add(&patterns, PATTERN);
    if (watch)
        watch_start(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    walks = walks_new(watch);
    walk = walk_get(walks, &(struct walk_terms){root, "/top"}, &patterns);
    for (int round = 0; round < 2000; round++) {
        CLEANUP(list_clear) struct list found = {0};

        for (int i = rand_r(&seed) % 5; i >= 0; i--)
            change_something(&seed);
        watch_catch_up();
        CU_ASSERT(walk_update(walk, &version) == 0);
        walk_matches(walk, 0, &found);
        nftw("top", note_match, 16, FTW_PHYS);
        list_sort(&expected);
        list_sort(&found);
        CU_ASSERT(list_equal(&found, &expected));
        CU_ASSERT(version != last_version || list_equal(&found, &last));
        changes += !list_equal(&found, &last);
        list_move(&last, &expected);
        last_version = version;
    }
    CU_ASSERT(changes > 100);
    walk_release(walk);
    scratch_close();
}

static void test_a_watched_walk_equals_a_new_one(void)
{
    follow_random_changes(true);
}

static void test_so_does_one_without_inotify(void)
{
    follow_random_changes(false);
}

CU_TestInfo unit_tests[] = {
    {"a watched walk equals a new one", test_a_watched_walk_equals_a_new_one},
    {"so does one without inotify", test_so_does_one_without_inotify},
    CU_TEST_INFO_NULL,
};
