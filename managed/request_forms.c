#include "managed/request_forms.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"

/* A write gets an answer too, so only an allow can be for reads alone. */
static const struct spelling {
    const char *verdict, *access;
    enum key key;
    bool is_srts;
} spellings[] = {
    {"allow", NULL, KEY_NETWORK_ALLOW},
    {"ask", NULL, KEY_NETWORK_ASK},
    {"deny", NULL, KEY_NETWORK_DENY},
    {"allow", "read", KEY_NETWORK_ALLOW_READ, true},
    {"allow", NULL, KEY_NETWORK_ALLOW_WRITE, true},
    {"ask", NULL, KEY_NETWORK_ASK_READ, true},
    {"ask", "write", KEY_NETWORK_ASK_WRITE, true},
    {"deny", NULL, KEY_NETWORK_DENY_READ, true},
    {"deny", "write", KEY_NETWORK_DENY_WRITE, true},
};

/* What is allowed below the path that the entry gives. With no method, that is reads. */
struct part {
    const char *name, *method, *path;
};

static const struct part preset_parts[] = {
    {"npm", NULL, ""},
    {"npm", "POST", "/-/npm/v1/security/advisories/bulk"},
    {"npm", "POST", "/-/npm/v1/security/audits"},
    {"npm", "POST", "/-/npm/v1/security/audits/quick"},
    {"pypi", NULL, ""},
    {"cargo", NULL, ""},
    {"cargo", "POST", "/**/git-upload-pack"}, /* an index that is a repository */
    {"go", NULL, ""},
    {"maven", NULL, ""},
    {"oci", NULL, ""},
    {"oci", "POST", "/token"},
    {"oci", "POST", "/oauth2/token"},
};

/* Each follows a repository's path. A name says which kind of entry gets the part. */
static const struct part git_parts[] = {
    {NULL, NULL, "/info/refs"},
    {NULL, NULL, ".git/info/refs"},
    {NULL, "POST", "/git-upload-pack"},
    {NULL, "POST", ".git/git-upload-pack"},
    {NULL, "POST", ".git/info/lfs/objects/batch"},
    {NULL, NULL, ".git/info/lfs/**/*"},
    {NULL, NULL, ".git/gitlab-lfs/objects/**/*"},
    {"push", "POST", ".git/info/lfs/**/*"},
    {"push", "PUT", ".git/info/lfs/**/*"},
    {"push", "PUT", ".git/gitlab-lfs/objects/**/*"},
};

static void copy_member(json_t *to, const char *name, const json_t *from, const char *as)
{
    json_object_set(to, name, json_object_get(from, as));
}

/* A new {hosts, paths} for HOST or HOST/PATH. */
static json_t *read_target(const json_t *target)
{
    const char *text = json_string_value(target);
    size_t length = strcspn(text, "/");

    return json_pack("{s[s%] s[s]}", "hosts", text, length, "paths", text + length);
}

static json_t *read_place(const json_t *entry)
{
    json_t *place = json_object();

    copy_member(place, "hosts", entry, "domain");
    copy_member(place, "paths", entry, "path");
    copy_member(place, "mutations", entry, "mutations");
    return place;
}

/* No condition is evaluated, so an exception that has one never holds. */
static json_t *read_exceptions(const json_t *entry, bool is_srts)
{
    json_auto_t *all = json_array();
    const json_t *exception, *target;
    size_t i, j;

    json_array_foreach (json_object_get(entry, "unless"), i, exception) {
        if (json_object_get(exception, "when"))
            continue;
        if (!is_srts)
            json_array_append_new(all, read_place(exception));
        json_array_foreach (is_srts ? json_object_get(exception, "path") : NULL, j, target)
            json_array_append_new(all, read_target(target));
    }
    return json_array_size(all) > 0 ? json_incref(all) : NULL;
}

static void add_spelt(json_t *rules, const struct spelling *spelling, const json_t *entry)
{
    const json_t *targets = json_object_get(entry, "path");
    json_auto_t *exceptions = read_exceptions(entry, spelling->is_srts);

    for (size_t i = 0; i < (spelling->is_srts ? json_array_size(targets) : 1); i++) {
        json_t *rule =
            spelling->is_srts ? read_target(json_array_get(targets, i)) : read_place(entry);

        json_object_update_new(rule, json_pack("{ss ss* sO*}", "verdict", spelling->verdict,
                                               "access", spelling->access, "unless", exceptions));
        copy_member(rule, "access", entry, "access");
        copy_member(rule, "methods", entry, "methods");
        copy_member(rule, "reason", entry, "reason");
        /* It grants nothing, and still closes the rest of its host. */
        if (streq(spelling->verdict, "allow") && json_object_get(entry, "when"))
            json_object_set_new(rule, "methods", json_array());
        json_array_append_new(rules, rule);
    }
}

/* The path of HOST/PATH, without a final slash or `ending`. The caller frees it. */
static char *base_of(const char *target, const char *ending)
{
    char *base = copy_text(strchrnul(target, '/'));
    size_t length = strlen(base);

    length -= length > 0 && base[length - 1] == '/';
    if (length >= strlen(ending) && starts_with(base + length - strlen(ending), ending))
        length -= strlen(ending);
    base[length] = '\0';
    return base;
}

static json_t *add_part(json_t *rules, const struct part *part, const char *target,
                        const char *ending, const char *label)
{
    CLEANUP(freep) char *base = base_of(target, ending);
    json_t *rule = json_pack("{ss s[s%] s[s+] ss}", "verdict", "allow", "hosts", target,
                             strcspn(target, "/"), "paths", base, part->path, "rule", label);

    json_object_set_new(rule, part->method ? "methods" : "access",
                        part->method ? json_pack("[s]", part->method) : json_string("read"));
    json_array_append_new(rules, rule);
    return rule;
}

json_t *request_forms_read(enum key key, const json_t *entry)
{
    const char *name = member_text(entry, "name"), *repository = member_text(entry, "repository");
    bool pushes = json_array_size(json_object_get(entry, "push")) > 0 ||
                  json_array_size(json_object_get(entry, "ask")) > 0;
    json_t *rules = json_array();

    for (size_t i = 0; i < COUNT(spellings); i++)
        if (spellings[i].key == key)
            add_spelt(rules, &spellings[i], entry);
    for (size_t i = 0; key == KEY_NETWORK_PRESETS && i < COUNT(preset_parts); i++)
        if (streq(preset_parts[i].name, name))
            json_object_set_new(
                add_part(rules, &preset_parts[i], member_text(entry, "host"), "", name), "exact",
                json_boolean(preset_parts[i].method));
    for (size_t i = 0; key == KEY_NETWORK_GIT && i < COUNT(git_parts); i++)
        if (pushes || !git_parts[i].name)
            json_object_set_new(add_part(rules, &git_parts[i], repository, ".git", repository),
                                "exact", json_true());
    return rules;
}

json_t *request_forms_read_push(const json_t *entry)
{
    const char *repository = member_text(entry, "repository");
    CLEANUP(freep) char *base = base_of(repository, ".git");
    json_t *rule = json_copy((json_t *)entry);

    json_object_update_new(rule,
                           json_pack("{ss% ss ss}", "host", repository, strcspn(repository, "/"),
                                     "path", base, "rule", repository));
    return rule;
}
