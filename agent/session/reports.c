#include "agent/session/reports.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/explain.h"
#include "managed/network_describe.h"
#include "managed/request_explain.h"

int reports_settings(struct settings_cache *cache, const char *directory, bool scrub,
                     struct settings **settings, char **error)
{
    if (directory && path_own_folder(directory))
        directory = NULL;
    return settings_cache_get(cache, directory, scrub, settings, error);
}

/* A NULL text adds nothing. */
static int set_text(json_t *object, const char *key, const char *text)
{
    CLEANUP(freep) char *safe = text ? text_escape(text) : NULL;

    return text ? json_object_set_new(object, key, json_string(safe)) : 0;
}

json_t *reports_show(const struct settings_account *account, struct settings *settings)
{
    json_auto_t *report = json_copy((json_t *)settings_report(settings)), *skipped = json_array();
    json_auto_t *ignored = json_copy(json_object_get(report, "ignored"));
    json_auto_t *findings = json_array(), *unmatched = json_array();

    explain_skipped(account, settings, skipped, ignored, findings, unmatched);
    if (set_text(report, "account", account->name) < 0 ||
        set_text(report, "project", settings_project_root(settings)) < 0 ||
        json_object_set(report, "skipped", skipped) < 0 ||
        json_object_set(report, "unmatched", unmatched) < 0 ||
        json_object_set(report, "findings", findings) < 0 ||
        json_object_set(report, "ignored", ignored) < 0)
        return NULL;
    return json_incref(report);
}

int reports_why(const struct settings_account *account, struct settings *const *list, size_t count,
                const char *root, const char *const *question, json_t **verdict, char **error)
{
    const char *action = question[0], *target = action ? question[1] : NULL;
    json_auto_t *found = NULL;
    int result = 0;

    if (target && streq(action, "connect"))
        result = egress_explain(list, count, target, &found, error);
    else if (target && (streq(action, "request") || streq(action, "push")))
        result = request_explain(list, count, action, target, &found, error);
    else if (target && *target == '/' && (streq(action, "read") || streq(action, "write")))
        found = explain_path(account, list[0], root,
                             streq(action, "read") ? EXPLAIN_READ : EXPLAIN_WRITE, target);
    else
        return text_fail(error, -EINVAL,
                         "ask about read PATH, write PATH, connect HOST:PORT, request METHOD URL "
                         "or push URL REF");
    if (result < 0)
        return result;
    if (!settings_bool(list[0], KEY_ENABLED)) {
        json_decref(found);
        found = json_pack("{s:b s:s s:s}", "allowed", true, "reason", "the sandbox is switched off",
                          "key", key_name(KEY_ENABLED));
    }
    if (set_text(found, "action", action) < 0 || set_text(found, "target", target) < 0 ||
        set_text(found, "contact", settings_string(list[0], KEY_CONTACT)) < 0)
        return text_fail(error, -ENOMEM, "out of memory");
    *verdict = json_incref(found);
    return 0;
}
