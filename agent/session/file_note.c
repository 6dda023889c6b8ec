#include "agent/session/file_note.h"

#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/lib/wildcard.h"
#include "agent/session/denials.h"
#include "agent/session/files/explain.h"
#include "managed/command.h"

#define WORDS_MAX 256
#define EXPLANATIONS_MAX 3

/* Which of its arguments a program writes to. */
enum writes {
    WRITES_NONE,
    WRITES_LAST,
    WRITES_ALL,
};

static const struct {
    const char *pattern;
    enum writes writes;
} programs[] = {
    {"chmod *", WRITES_LAST}, {"cp *", WRITES_LAST},    {"install *", WRITES_LAST},
    {"ln *", WRITES_LAST},    {"sed -i*", WRITES_LAST}, {"truncate *", WRITES_LAST},
    {"mkdir *", WRITES_ALL},  {"mv *", WRITES_ALL},     {"rm *", WRITES_ALL},
    {"rmdir *", WRITES_ALL},  {"tee *", WRITES_ALL},    {"touch *", WRITES_ALL},
};

static const char *const git_config_writers[] = {"git config * *", "git remote add *",
                                                 "git remote set-url *", "git submodule *"};

/* A failure of one of these is put down to a toolchain that a rule hides. */
static const char *const toolchain_users[] = {
    "node *",  "npm *",    "npx *",    "pnpm *",  "yarn *",   "bun *", "tsc *",
    "python*", "pip*",     "pytest *", "uv *",    "poetry *", "go *",  "cargo *",
    "mvn *",   "gradle *", "make *",   "*/bin/*", "*/.bin/*"};

struct search {
    struct planner *planner;
    struct settings *settings;
    const struct wire_message *job;
    char *directory, *note;
    unsigned n_words, n_explanations;
};

static char *absolute(const struct search *search, const char *word)
{
    size_t home = starts_with(word, "~/") ? 1 : starts_with(word, "$HOME/") ? strlen("$HOME") : 0;
    const char *base = home ? search->planner->account.home : *word == '/' ? "" : search->directory;
    CLEANUP(freep) char *joined = text_format("%s/%s", base, word + home);

    return explain_normalize(joined);
}

static const char *remedy(const json_t *verdict, enum explain_access access)
{
    if (member_text(verdict, "rule"))
        return "a change to that rule";
    if (strstr(member_text(verdict, "reason"), "protected path"))
        return "the change to be made outside, or for a change to sandbox.protectedPaths";
    return access == EXPLAIN_WRITE ? "an entry in sandbox.filesystem.allowWrite" : "a copy of it";
}

/* For a masked file that the view hides, where no change to a rule would help. Otherwise NULL. */
static char *mask_note(const json_t *verdict, const char *path, const char *contact)
{
    const char *key = member_text(verdict, "key"), *cause;

    if (!key || !streq(key, key_name(KEY_CREDENTIAL_FILES)))
        return NULL;
    if (json_is_true(json_object_get(verdict, "allowed")))
        cause = "has no value to mask, or its valueFile is missing or unusable; ask an "
                "administrator, for whom paddockd's log says which";
    else if (strstr(member_text(verdict, "reason"), "does not exist"))
        cause = "does not exist; ask for it to be made outside, empty if it has a valueFile";
    else
        return NULL;
    return text_format("the masked file %.300s %s%s%s", path, cause, contact ? "; contact: " : "",
                       contact ? contact : "");
}

static void explain(struct search *search, const char *path, enum explain_access access)
{
    json_auto_t *verdict =
        explain_path(&search->planner->account, search->settings, "/", access, path);
    const char *contact = settings_string(search->settings, KEY_CONTACT);
    CLEANUP(freep) char *rule = NULL;

    if (access == EXPLAIN_READ && (search->note = mask_note(verdict, path, contact)))
        return;
    if (!json_is_false(json_object_get(verdict, "allowed")))
        return;
    if (member_text(verdict, "rule"))
        rule = text_format(", by \"%s\" in %s at %s:%lld", member_text(verdict, "rule"),
                           member_text(verdict, "key"), member_text(verdict, "source"),
                           json_integer_value(json_object_get(verdict, "line")));
    search->note =
        text_format("the file policy does not allow %s %.300s (%s%s); ask for %s%s%s",
                    access == EXPLAIN_WRITE ? "writing" : "reading", path,
                    member_text(verdict, "reason"), rule ? rule : "", remedy(verdict, access),
                    contact ? "; contact: " : "", contact ? contact : "");
}

/* An explanation takes a new look at the disk, so the view's own layout is asked first. */
static void consider(struct search *search, const char *word, bool is_written)
{
    CLEANUP(freep) char *path = absolute(search, word);
    enum access access;

    if (search->note || ++search->n_words > WORDS_MAX || !path_is_normal(path) ||
        path_is_within(path, "/dev") || path_is_within(path, "/proc"))
        return;
    access = views_guess_access(search->planner->sandbox->views,
                                wire_get_bits(search->job, FIELD_VIEW), path);
    if ((access == ACCESS_HIDDEN || (is_written && access < ACCESS_PRIVATE)) &&
        !denials_is_ignored(search->settings, wire_get(search->job, WIRE_TEXT), path) &&
        ++search->n_explanations <= EXPLANATIONS_MAX)
        explain(search, path, is_written ? EXPLAIN_WRITE : EXPLAIN_READ);
}

static void consider_toolchain(struct search *search)
{
    const char *path = views_hidden_toolchain(
        search->planner->sandbox->views, wire_get_bits(search->job, FIELD_VIEW), search->directory);

    if (path)
        consider(search, path, false);
}

static bool search_part(const struct command_part *part, void *data)
{
    CLEANUP(freep) char *words = copy_text(part->words);
    struct search *search = data;
    enum writes writes = WRITES_NONE;
    char *rest = words;

    for (size_t i = 0; i < COUNT(programs); i++)
        if (command_matches(programs[i].pattern, words))
            writes = programs[i].writes;
    for (size_t i = 0; i < COUNT(git_config_writers); i++)
        if (command_matches(git_config_writers[i], words))
            consider(search, ".git/config", true);
    for (const char *word; (word = strsep(&rest, " "));) {
        bool is_output = part->output && word - words == part->output - part->words;
        bool is_argument = word > words && *word != '-';

        if (*word &&
            (is_output || (is_argument && !strchr(word, '$')) || starts_with(word, "$HOME/")))
            consider(search, word, is_output || writes == WRITES_ALL || (writes && !rest));
    }
    for (size_t i = 0; i < COUNT(toolchain_users); i++)
        if (command_matches(toolchain_users[i], part->words))
            consider_toolchain(search);
    if (starts_with(part->words, "cd ")) {
        char *next = absolute(search, part->words + strlen("cd "));

        free(search->directory);
        search->directory = next;
    }
    return search->note;
}

char *file_note(struct planner *planner, struct settings *settings, const struct wire_message *job)
{
    const char *directory = wire_get(job, WIRE_DIRECTORY);
    CLEANUP(freep) char *inner = command_unwrap(wire_get(job, WIRE_TEXT));
    struct search search = {planner, settings, job, copy_text(directory ? directory : "/")};

    command_visit(inner, search_part, &search);
    free(search.directory);
    return search.note;
}
