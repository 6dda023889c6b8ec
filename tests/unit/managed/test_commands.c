#include "managed/command.h"
#include "tests/unit/managed/fixture.h"

struct row {
    const char *pattern, *text;
    bool matches;
};

static void test_whole_text(void)
{
    static const struct row rows[] = {
        {"git", "git", true},
        {"git", "git log", false},
        {"git *", "git", true},
        {"git *", "git log", true},
        {"git *", "gitk", false},
        {"git:*", "git log", true},
        {"git*", "gitk", true},
        {"* --help", "a --help", true},
        {"a * c", "a b b c", true},
        {"a * c", "a b c d", false},
        {"*", "", true},
    };

    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        EXPECT(command_matches(row->pattern, row->text) == row->matches, "%s on %s", row->pattern,
               row->text);
}

static void test_parts(void)
{
    static const char *const matching[] = {
        "cd x && FOO=1 git push",
        "a; git  push origin",
        "a | git\tpush",
        "(git push)",
        "echo \"$(git push)\"",
        "echo `git push`",
        "if a; then git push; fi",
        "/usr/bin/git push",
        "timeout 5 nice -n 3 git push",
        "'git' \"push\"",
        "git \\\npush",
        "# don't\ngit push",
        "echo \"$(a)\"; git push",
        "{ git push; }",
        "git push>log",
        "A='b c' git push",
    };
    static const char *const others[] = {
        "git pull",  "echo git push",  "echo 'a; git push'", "echo \"$(a); git push\"",
        "git pushy", "a # ; git push",
    };

    for (size_t i = 0; i < COUNT(matching); i++)
        EXPECT(command_matches_part("git push *", matching[i]), "%s", matching[i]);
    for (size_t i = 0; i < COUNT(others); i++)
        EXPECT(!command_matches_part("git push *", others[i]), "%s", others[i]);
}

static void test_splitting(void)
{
    static const char *const cases[][2] = {
        {" a  b\tc ", "<a><b><c>"},
        {"a 'b c' \"d\\\"\\e\" f\\ g ''", "<a><b c><d\"\\e><f g><>"},
        {"a '$(b); *' x=y HEAD~1 c#d", "<a><$(b); *><x=y><HEAD~1><c#d>"},
    };
    static const char *const refused[] = {
        "",      "a; b", "a && b", "a | b",   "a &",    "a > b", "a < b",  "a $b",  "a \"$b\"",
        "a `b`", "a *",  "a [b]",  "a {b,c}", "a ~",    "a x=~", "a #b",   "A=1 a", "A+=1 a",
        "(a)",   "a\nb", "a 'b",   "a \\",    "time a", "! a",   "a <(b)",
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(freep) char **argv = NULL;
        const char *words = "";

        CU_ASSERT_EQUAL(command_split(cases[i][0], &argv), 0);
        for (char **word = argv; word && *word; word++)
            words = fixture_format("%s<%s>", words, *word);
        EXPECT(streq(words, cases[i][1]), "%s gave %s", cases[i][0], words);
    }
    for (size_t i = 0; i < COUNT(refused); i++) {
        CLEANUP(freep) char **argv = NULL;

        EXPECT(command_split(refused[i], &argv) == -EINVAL, "%s", refused[i]);
    }
}

static void test_exclusion(void)
{
    static const struct row rows[] = {
        {"docker *", "docker run 'a b'", true},
        {"docker *", "'docker x'", false},
        {"docker *", "./docker ps", false},
        {"git fetch *", "git 'fetch x'", false},
        {"make*", "makes/../../bin/sh", false},
        {"/opt/bin/*", "/opt/bin/tool", true},
        {"/opt/bin/*", "/opt/bin/../../bin/sh", false},
        {"*", "/bin/ls", true},
        {"*", "/usr/bin/unshare -U", false},
        {"unshare *", "unshare -U", false},
    };

    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        CLEANUP(freep) char **argv = NULL;

        EXPECT(command_split(row->text, &argv) == 0 &&
                   command_is_excluded(row->pattern, argv) == row->matches,
               "%s on %s", row->pattern, row->text);
    }
}

static void test_a_rule_sees_through_eval(void)
{
    static const struct {
        const char *pattern, *text, *inner;
        bool matches;
    } rows[] = {
        {"uname *", "source /s && eval 'uname -a' \\< /dev/null && pwd -P >| /tmp/c", "uname -a",
         true},
        {"uname", "eval uname < /dev/null && pwd", "uname", true},
        {"uname *", "eval 'A=1 uname -a'", "A=1 uname -a", true},
        {"uname *", "eval 'cd x; uname '\"'\"'-a'\"'\"", "cd x; uname '-a'", true},
        {"uname *", "bash -c 'eval \"uname -a\"'", "eval \"uname -a\"", true},
        {"uname *", "eval 'echo \"a; uname -a\"'", "echo \"a; uname -a\"", false},
        {"uname *", "/bin/bash -lc 'uname -a'", "uname -a", true},
        {"sh *", "echo 2>&1 >| sh x", "echo 2>&1 >| sh x", false},
        {"rm *", "A=1 /guard/rm -f >/dev/null && eval ls", "ls", false},
        {"rm *", "A=1 /guard/rm -f x >/dev/null && eval ls", "ls", true},
        {"uname *", "echo eval uname", "echo eval uname", false},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        CLEANUP(freep) char *inner = command_unwrap(rows[i].text);

        EXPECT(command_matches_part(rows[i].pattern, rows[i].text) == rows[i].matches, "%s",
               rows[i].text);
        EXPECT(streq(inner, rows[i].inner), "%s gave %s", rows[i].text, inner);
    }
}

CU_TestInfo unit_tests[] = {
    {"a rule sees through eval", test_a_rule_sees_through_eval},
    {"whole text", test_whole_text},
    {"parts", test_parts},
    {"splitting", test_splitting},
    {"exclusion", test_exclusion},
    CU_TEST_INFO_NULL,
};
