#include "agent/cli/policy/request_wishes.h"

#include "agent/cli/ask.h"
#include "agent/cli/policy/wish_list.h"
#include "agent/cli/url.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "managed/network_rules.h"
#include "managed/push_rules.h"
#include "managed/report.h"
#include "managed/request_path.h"

#define READ "read"
#define READ_PATHS_MAX 8  /* for one host */
#define WRITE_PATHS_MAX 4 /* for one host and method */
#define DEPTH_MAX 8
#define PREFIX_MAX 200
#define DIGITS "0123456789"
#define PLAIN "abcdefghijklmnopqrstuvwxyz" DIGITS "-._~@:+,"
#define PUSH_OBJECTION "you choose the refs of a push, in sandbox.network.git"

/* A group is "HOST:PORT KIND", where the kind is READ or a method. */
struct wishes {
    const struct trial *trial;
    json_t *groups;  /* for each, a wish list of paths */
    json_t *refused; /* for each, an array of the paths that an approver denied */
    json_t *git, *hosts, *declined;
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && streq(text + strlen(text) - strlen(end), end);
}

static bool is_an_id(const char *name, size_t length)
{
    return strspn(name, DIGITS "abcdef-") == length && strcspn(name, DIGITS) < length;
}

/* How much of the path can stand in a rule as it is. An id would not come again. */
static size_t plain_length(const char *path, bool stops_at_ids)
{
    size_t length = 0;

    for (int depth = 0; depth < DEPTH_MAX && path[length] == '/'; depth++) {
        const char *name = path + length + 1;
        size_t size = strcspn(name, "/");

        if (size == 0 || strspn(name, PLAIN) != size || length + size > PREFIX_MAX ||
            (stops_at_ids && depth > 0 && is_an_id(name, size)))
            break;
        length += 1 + size;
    }
    return length;
}

/* NULL if the policy lacks only an entry for it, and "" if it allows it by now. */
static const char *judge(const struct trial *trial, const json_t *attempt)
{
    CLEANUP(freep) char *error = NULL;
    json_auto_t *verdict = NULL;

    if (trial_ask(trial, cli_text(attempt, "action"), cli_text(attempt, "target"), &verdict,
                  &error) < 0)
        return "it cannot be judged";
    if (json_object_get(verdict, "dependsOnBody"))
        return "a rule on GraphQL mutations has a say in it";
    if (!member_text(verdict, "rule"))
        return NULL;
    return json_is_true(json_object_get(verdict, "allowed")) ? "" : "the policy denies it";
}

static bool wish_for_repository(struct wishes *wishes, const char *authority, const char *path,
                                const json_t *attempt)
{
    static const char *const endings[] = {"/info/refs", "/git-upload-pack"};

    for (size_t i = 0; i < COUNT(endings); i++) {
        CLEANUP(freep) char *repository = NULL;

        if (!ends_with(path, endings[i]) || streq(path, endings[i]) ||
            path[plain_length(path, false)])
            continue;
        repository =
            text_format("%s%.*s", authority, (int)(strlen(path) - strlen(endings[i])), path);
        wish_list_count(wishes->git, repository, attempt);
        return true;
    }
    return false;
}

/* A WebSocket starts with GET, and is a write. */
static const char *kind_of(const char *method, const json_t *attempt)
{
    return (streq(method, "GET") || streq(method, "HEAD")) &&
                   !streq(cli_text(attempt, "status"), "101")
               ? READ
               : method;
}

/* Gives the reason why it is not suggested, or NULL. */
static const char *wish_for_request(struct wishes *wishes, const json_t *attempt)
{
    const char *target = cli_text(attempt, "target"), *rest, *problem;
    const char *reason = cli_text(attempt, "reason");
    bool was_refused = starts_with(reason, "approval request ") && strstr(reason, " denied");
    CLEANUP(freep) char *method = must(strndup(target, strcspn(target, " ")));
    CLEANUP(freep) char *authority = url_authority(target + strlen(method) + 1, &rest);
    CLEANUP(freep) char *path = authority ? request_path_read(rest, &problem) : NULL;
    CLEANUP(freep) char *group = NULL, *prefix = NULL;

    if (!path || (plain_length(path, true) == 0 && !streq(path, "/")))
        return "its path cannot stand in a policy";
    if (request_glob_matches("**" PUSH_SERVICE, GLOB_RESTRICTS, path))
        return PUSH_OBJECTION;
    group = text_format("%s %s", authority, kind_of(method, attempt));
    /* A rule on "/" would cover the whole host. */
    prefix =
        streq(path, "/") ? copy_text("/*") : must(strndup(path, plain_length(path, !was_refused)));
    if (was_refused) {
        json_array_append_new(report_member(wishes->refused, group, json_array),
                              json_string(prefix));
        return "an approver denied it";
    }
    if (!wish_for_repository(wishes, authority, path, attempt))
        wish_list_count(report_member(wishes->groups, group, json_object), prefix, attempt);
    json_object_del(wishes->hosts, authority);
    return NULL;
}

static void consider(struct wishes *wishes, const json_t *attempt)
{
    bool is_push = streq(cli_text(attempt, "action"), "push");
    const char *objection;

    if ((!is_push && !streq(cli_text(attempt, "action"), "request")) ||
        (streq(cli_text(attempt, "verdict"), "allow") &&
         !streq(cli_text(attempt, "key"), RULES_LEARN)))
        return;
    objection = judge(wishes->trial, attempt);
    if (is_push && (!objection || *objection))
        objection = PUSH_OBJECTION;
    if (!objection && !streq(cli_text(attempt, "verdict"), "allow") &&
        !streq(cli_text(attempt, "rule"), "unlisted"))
        objection = "a rule denied it";
    if (!objection)
        objection = wish_for_request(wishes, attempt);
    if (objection && *objection)
        wish_list_decline(wishes->declined, cli_text(attempt, "target"), attempt, objection);
}

static size_t length_at_depth(const char *path, int depth)
{
    size_t length = 0;

    for (; depth > 0 && path[length]; depth--)
        length += 1 + strcspn(path + length + 1, "/");
    return length;
}

static void keep_common_start(json_t *entry, const char *other)
{
    CLEANUP(freep) char *path = copy_text(cli_text(entry, "path"));

    while (*path && !path_is_within(other, path))
        *strrchr(path, '/') = '\0';
    json_object_set_new(entry, "path", json_string(path));
}

/* The first `depth` names of the path, or less where another of the paths covers it. */
static char *place_of(const json_t *paths, const char *path, int depth)
{
    for (int above = 1; above < depth; above++) {
        CLEANUP(freep) char *start = must(strndup(path, length_at_depth(path, above)));

        if (json_object_get(paths, start))
            return take_ptr(&start);
    }
    return must(strndup(path, length_at_depth(path, depth)));
}

/* The paths that agree to that depth become one entry, for all that they have in common. */
static json_t *fold(json_t *paths, int depth)
{
    json_t *folded = json_object(), *entry;
    const char *path;

    json_object_foreach (paths, path, entry) {
        CLEANUP(freep) char *place = place_of(paths, path, depth);
        json_t *first = json_object_get(folded, place);

        if (first) {
            wish_list_add_count(first, entry);
            keep_common_start(first, path);
        } else {
            json_object_set_new(folded, place, first = json_copy(entry));
            json_object_set_new(first, "path", json_string(path));
        }
    }
    return folded;
}

static void except_refused(json_t *entry, const json_t *refused)
{
    const json_t *one;
    size_t i;

    json_array_foreach (refused, i, one)
        if (!streq(json_string_value(one), cli_text(entry, "path")) &&
            path_is_within(json_string_value(one), cli_text(entry, "path")))
            json_array_append(report_member(entry, "unless", json_array), (json_t *)one);
}

/* Reads are joined by their first name. Writes stay apart for as long as they are few. */
static void add_group(const struct wishes *wishes, const char *group, json_t *allow)
{
    const char *kind = strchr(group, ' ') + 1, *place;
    json_t *paths = json_object_get(wishes->groups, group), *entry;
    bool is_read = streq(kind, READ);
    int depth = is_read ? 1 : DEPTH_MAX;
    json_auto_t *folded = fold(paths, depth);

    while (json_object_size(folded) > (is_read ? READ_PATHS_MAX : WRITE_PATHS_MAX)) {
        json_decref(folded);
        folded = fold(paths, --depth);
    }
    json_object_foreach (folded, place, entry) {
        if (!*cli_text(entry, "path"))
            json_object_update_new(entry, json_pack("{ss ss}", "path", "/", "note",
                                                    "too many paths to name, so this covers all"));
        json_object_update_new(entry,
                               json_pack("{ss% ss so}", "domain", group, (size_t)(kind - 1 - group),
                                         is_read ? "access" : "method", kind, "value",
                                         json_sprintf("%s %s", group, cli_text(entry, "path"))));
        except_refused(entry, json_object_get(wishes->refused, group));
        json_object_set(allow, cli_text(entry, "value"), entry);
    }
}

json_t *request_wishes(const struct trial *trial, const json_t *attempts, json_t *hosts,
                       json_t *declined)
{
    json_auto_t *groups = json_object(), *refused = json_object(), *git = json_object();
    json_auto_t *allow = json_object();
    struct wishes wishes = {trial, groups, refused, git, hosts, declined};
    const char *group;
    json_t *item;
    size_t i;

    json_array_foreach (attempts, i, item)
        consider(&wishes, item);
    json_object_foreach (groups, group, item)
        add_group(&wishes, group, allow);
    return json_pack("{so so}", "allow", wish_list_sorted(allow), "git", wish_list_sorted(git));
}
