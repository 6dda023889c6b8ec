#include "agent/lib/text.h"
#include "agent/session/files/layout.h"
#include "tests/unit/unit.h"
#include "tests/unit/views/scratch.h"

#define FILES(lists) \
    "sandbox = { protectedPaths = { reserveMissing = false; }; filesystem = {" lists "}; };"

struct example {
    const char *policy;
    const char *entries[8];
    const char *operations;
};

static const struct example examples[] = {
    {FILES("allowWrite = [\"a\", \"~/missing\"]; denyWrite = [\"~/b\"];"),
     {"home/work/a/", "home/b"},
     "write /home/work|"},
    {FILES("denyRead = [\"~\", \"~/a/b\"]; allowRead = [\"~/a\", \"~/a/b\"];"),
     {"home/work/", "home/a/b/"},
     "hide /home/a/b|hide /home|show /home/a|write /home/work|"},
    {FILES("denyWrite = [\"a/b\"]; allowWrite = [\"a/b/c\"];"),
     {"home/work/a/b/c/"},
     "pin /home/work/a|read-only /home/work/a/b|write /home/work|"},
    {FILES("denyRead = [\"**/*.k\", \"s\"];"),
     {"home/work/a/1.k", "home/work/s/2.k", "home/work/b/3"},
     "hide /home/work/a/1.k|hide /home/work/s|pin /home/work/a|write /home/work|"},
    {FILES(""),
     {"home/work/.vscode -> a/../b", "home/work/a/", "home/work/b/"},
     "pin /home/work/.vscode|pin /home/work/a|read-only /home/work/b|write /home/work|"},
    {FILES("allowWrite = [\"out\"];"), {"home/work/out -> /data", "data/"}, "write /home/work|"},
    {FILES("allowRead = [\"/etc/paddock/a\"];"),
     {"etc/paddock/a", "etc/hosts -> /run/hosts"},
     "hide /etc/paddock|substitute /etc/hosts|"},
    {"sandbox = { filesystem = { denyWrite = [\"~/a/b/c\"]; allowWrite = [\"~/a\"]; }; };",
     {"home/work/", "home/a/"},
     "pin /home/a/b|read-only /home/a/b/c|write /home/a|write /home/work|"},
    {FILES(""),
     {"home/work/.git = gitdir: /r/worktrees/w\n", "r/worktrees/w/gitdir = /home/work/.git\n",
      "r/HEAD", "r/objects/", "r/hooks/"},
     "pin /r/worktrees/w|pin /r/worktrees|read-only /home/work/.git|read-only /r/hooks|"
     "read-only /r/worktrees/w/gitdir|write /home/work|write /r|"},
    {FILES(""),
     {"home/work/.git = gitdir: /r/worktrees/w\n", "r/worktrees/w/gitdir = /other/.git\n", "r/HEAD",
      "r/objects/", "r/hooks/"},
     "read-only /home/work/.git|write /home/work|"},
    {"privateHome = true;" FILES("denyWrite = [\"~/a\"];"),
     {"home/work/", "home/.bashrc", "home/a"},
     "private /home|read-only /home/a|write /home/work|"},
};

static struct layout *resolve(int root, struct walks *walks, const char *policy)
{
    CLEANUP(settings_unrefp) struct settings *settings = scratch_settings(policy);
    CLEANUP(plan_unrefp) struct plan *plan = NULL;
    CLEANUP(freep) char *error = NULL;
    struct views_options options = {*scratch_account()};
    struct layout_source source = {&options, root, -1, walks, &(struct list){0}, .dry = true};
    struct layout *layout = NULL;

    /* Until the clock has moved on, no timestamp counts as proof. */
    usleep(25000);
    if (plan_new(scratch_account(), settings, &plan) < 0 ||
        layout_new(plan, &source, &layout, &error) < 0)
        abort();
    return layout;
}

static char *describe(const struct layout *layout)
{
    static const char *const names[] = {"write",      "show",      "device",  "socket", "private",
                                        "substitute", "read-only", "missing", "hide",   "pin"};
    CLEANUP(list_clear) struct list lines = {0};
    char *text = strdup("");

    for (size_t i = 0; i < layout->n_operations; i++)
        list_take(&lines, text_format("%s %s|", names[layout->operations[i].kind],
                                      layout->operations[i].node->path));
    list_sort(&lines);
    for (size_t i = 0; i < lines.count; i++) {
        CLEANUP(freep) char *before = text;

        text = text_format("%s%s", before, lines.items[i]);
    }
    return text;
}

static void test_rules_become_the_fewest_mounts(void)
{
    for (const struct example *example = examples; example < examples + COUNT(examples);
         example++) {
        CLEANUP(walks_freep) struct walks *walks = NULL;
        CLEANUP(layout_freep) struct layout *layout = NULL;
        CLEANUP(freep) char *text = NULL;
        int root = scratch_open();

        for (const char *const *entry = example->entries; *entry; entry++)
            scratch_make(*entry);
        walks = walks_new(false);
        layout = resolve(root, walks, example->policy);
        text = describe(layout);
        if (!streq(text, example->operations))
            printf("\n%s\ngave %s\n", example->policy, text);
        CU_ASSERT_STRING_EQUAL(text, example->operations);
        scratch_close();
    }
}

static void test_a_layout_knows_when_it_is_out_of_date(void)
{
    static const struct {
        const char *entry;
        bool current;
    } changes[] = {
        {"home/work/src/deep/main.c", true},
        {"home/work/src/new/", true},
        {"home/work/src/new/.env", false},
        {"home/keys/one", false},
        {"home/work/.git/config = [core]\nhooksPath = src", false},
    };
    CLEANUP(walks_freep) struct walks *walks = NULL;
    int root = scratch_open();

    watch_start(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    walks = walks_new(true);
    scratch_make("home/work/src/deep/");
    scratch_make("home/work/.git/config");
    for (size_t i = 0; i < COUNT(changes); i++) {
        CLEANUP(layout_freep)
        struct layout *layout =
            resolve(root, walks, FILES("denyRead = [\"**/.env\", \"~/k*/*\"];"));

        CU_ASSERT(layout_is_current(layout));
        scratch_make(changes[i].entry);
        watch_catch_up();
        CU_ASSERT_EQUAL(layout_is_current(layout), changes[i].current);
    }
    scratch_close();
}

CU_TestInfo unit_tests[] = {
    {"rules become the fewest mounts", test_rules_become_the_fewest_mounts},
    {"a layout knows when it is out of date", test_a_layout_knows_when_it_is_out_of_date},
    CU_TEST_INFO_NULL,
};
