#include "tests/unit/managed/fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>

#define NOBODY 65534

static const char *const groups[] = {"builders", NULL};
static char scratch[64];
static json_t *kept_texts;

static const char *keep(char *text)
{
    json_t *copy = json_string_nocheck(text ? text : "");

    free(text);
    if (!kept_texts)
        kept_texts = json_array();
    json_array_append_new(kept_texts, copy);
    return json_string_value(copy);
}

void fixture_expect(bool holds, const char *condition, const char *file, unsigned line,
                    const char *format, ...)
{
    va_list arguments;

    if (!holds) {
        va_start(arguments, format);
        printf("\n    line %u: ", line);
        vprintf(format, arguments);
        va_end(arguments);
    }
    CU_assertImplementation(holds, line, condition, file, "", CU_FALSE);
}

const char *fixture_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    return keep(text);
}

const char *fixture_quotes(const char *text)
{
    char *copy = strdup(text);

    for (char *p = copy; (p = strchr(p, '\''));)
        *p = '"';
    return keep(copy);
}

const char *fixture_dump(const json_t *value)
{
    return keep(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));
}

const char *fixture_values(const struct settings *settings, enum key key)
{
    struct settings_list list = settings_list(settings, key);
    const char *text = "";

    for (size_t i = 0; i < list.count; i++)
        text = fixture_format("%s%s%s", text, i > 0 ? " " : "", list.entries[i].value);
    return text;
}

const json_t *fixture_ignored(const struct settings *settings, const char *key, enum scope scope)
{
    size_t index;
    json_t *item;

    json_array_foreach (json_object_get(settings_report(settings), "ignored"), index, item)
        if (streq(json_string_value(json_object_get(item, "key")), key) &&
            streq(json_string_value(json_object_get(item, "scope")), scope_name(scope)))
            return item;
    return NULL;
}

static int read_layer(const char *json, enum scope scope, struct rules *rules, char **error)
{
    CLEANUP(node_freep) struct node *root = NULL;
    int r = node_read_json(fixture_quotes(json), scope_name(scope), &root, error);

    if (r >= 0)
        r = rules_read(rules, root, scope == SCOPE_MANAGED ? RULES_MANAGED_JSON : RULES_UNTRUSTED);
    if (r >= 0 && json_array_size(rules->faults) > 0)
        return text_fail(error, -EINVAL, "%s", fixture_dump(rules->faults));
    return r;
}

struct settings *fixture_try_merge(const struct fixture_texts *texts, const char **error)
{
    const struct settings_account account = {"agent", 1000, 1000, "/home/agent", groups};
    struct merge_input input = {&account, .own_workspace = texts->own_workspace,
                                .project_root = texts->project_root, .scrub = texts->scrub};
    struct rules rules[SCOPE_DEFAULT] = {0};
    struct settings *settings = NULL;
    char *cause = NULL;
    int r = 0;

    if (!input.project_root)
        input.project_root = "/srv/app";
    for (enum scope scope = 0; r >= 0 && scope < SCOPE_DEFAULT; scope++) {
        input.layers[scope] = (struct merge_layer){&rules[scope], .fixed = !texts->writable};
        r = read_layer(texts->json[scope] ? texts->json[scope] : "{}", scope, &rules[scope],
                       &cause);
    }
    if (r >= 0)
        settings_new(&input, &settings, &cause);
    for (enum scope scope = 0; scope < SCOPE_DEFAULT; scope++)
        rules_clear(&rules[scope]);
    *error = keep(cause);
    return settings;
}

struct settings *fixture_merge(const struct fixture_texts *texts)
{
    const char *error;
    struct settings *settings = fixture_try_merge(texts, &error);

    EXPECT(settings != NULL, "%s", error);
    CU_ASSERT_PTR_NOT_NULL_FATAL(settings);
    return settings;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

struct settings_account fixture_account(void)
{
    return (struct settings_account){"agent", geteuid() ? geteuid() : NOBODY,
                                     geteuid() ? getegid() : NOBODY, fixture_path("home"), groups};
}

static void hand_over(const char *name)
{
    if (starts_with(name, "home"))
        CU_ASSERT_EQUAL(chown(name, fixture_account().uid, fixture_account().gid), 0);
}

void fixture_enter(void)
{
    if (*scratch)
        remove_scratch();
    else
        CU_ASSERT_EQUAL(atexit(remove_scratch), 0);
    umask(022);
    snprintf(scratch, sizeof(scratch), "/tmp/paddock-test-XXXXXX");
    CU_ASSERT_FATAL(mkdtemp(scratch) && chmod(scratch, 0755) == 0 && chdir(scratch) == 0);
    CU_ASSERT_FATAL(mkdir("etc", 0755) == 0 && mkdir("home", 0755) == 0);
    hand_over("home");
}

const char *fixture_path(const char *name)
{
    return fixture_format("%s/%s", scratch, name);
}

void fixture_write(const char *name, const char *text)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        const char *folder = fixture_format("%.*s", (int)(slash - name), name);

        if (mkdir(folder, 0755) == 0)
            hand_over(folder);
    }
    if (!text)
        return;

    CLEANUP(closep) int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    CU_ASSERT_EQUAL_FATAL(dprintf(fd, "%s", text), (int)strlen(text));
    hand_over(name);
}

const char *fixture_read(const char *path)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = NULL, *error = NULL;

    CU_ASSERT_EQUAL_FATAL(file_read(fd, path, &text, &error), 0);
    return keep(text);
}

struct settings_cache *fixture_cache(void)
{
    const struct settings_cache_options options = {fixture_path("etc"), fixture_account()};
    struct settings_cache *cache = settings_cache_new(&options);

    CU_ASSERT_PTR_NOT_NULL_FATAL(cache);
    return cache;
}
