#include "agent/inspect/watcher.h"

#include "agent/enrollment/enrollment.h"
#include "agent/enrollment/wiring.h"
#include "agent/inspect/scanner.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/watch.h"
#include "managed/cache.h"

#include <signal.h>
#include <sys/syscall.h>

enum stray_state {
    UNSEEN,
    SUSPECTED,
    REPORTED,
    KILLED,
    EXCUSED,
};

/* The two objects map "PID:START" to an enum stray_state. */
struct scan {
    int scanner;
    const json_t *before;
    json_t *now;
    bool has_new;
    const struct account *account;
    bool asked_policy, confined, kills;
};

static char *join_names(const json_t *names)
{
    char *text = NULL;
    size_t size, i;
    const json_t *name;
    FILE *stream = names ? open_memstream(&text, &size) : NULL;

    if (!stream)
        return NULL;
    json_array_foreach (names, i, name)
        fprintf(stream, "%s%s", i ? " " : "", json_string_value(name));
    fclose(stream);
    return text;
}

void watcher_meet_accounts(void)
{
    json_auto_t *names = enrollment_list(true);
    const json_t *name;
    size_t i;

    json_array_foreach (names, i, name) {
        CLEANUP(account_freep) struct account *account = NULL;
        CLEANUP(freep) char *error = NULL;

        if (account_find(json_string_value(name), 0, &account, &error) == 0)
            account_remember(account);
    }
}

void watcher_heartbeat(void)
{
    json_auto_t *names = enrollment_list(false), *wiring = wiring_verify(&wiring_system);
    const json_t *problem = json_array_get(json_object_get(wiring, "problems"), 0);
    const char *pam = wiring_is_sound(wiring) ? WATCH_PAM_WIRED : WATCH_PAM_BROKEN;
    CLEANUP(freep) char *accounts = join_names(names), *error = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    bool valid = policy_load(PADDOCK_POLICY_DIR, &policy, &error) == 0;

    audit_record(AUDIT_HEARTBEAT,
                 AUDIT_FIELDS({"ACCOUNTS", accounts}, {"PAM", pam},
                              {"REASON", member_text(problem, "problem")},
                              {"POLICY", valid ? policy_digest(policy) : NULL}),
                 "watching %s; PAM is %s; the policy is %s",
                 accounts && *accounts ? accounts : "no account", pam, valid ? "valid" : "invalid");
}

/* With no valid policy, strays are reported and not killed. */
static void ask_policy(struct scan *scan)
{
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *error = NULL;
    bool valid = policy_load(PADDOCK_POLICY_DIR, &policy, &error) == 0 &&
                 settings_from_policy(policy, &scan->account->identity, &settings, &error) == 0;

    scan->asked_policy = true;
    scan->confined = !valid || settings_bool(settings, KEY_ENABLED);
    scan->kills = valid && streq(settings_string(settings, KEY_STRAYS), "kill");
}

/* The arguments stay out of the record: nothing has taken credentials from this process. */
static enum stray_state act(const struct scan *scan, const struct stray *stray)
{
    const char *account = scan->account->identity.name, *action;
    const char *unit = stray->unit;
    char pid[16], parent[16];

    action = scan->kills && syscall(SYS_pidfd_send_signal, stray->directory, SIGKILL, NULL, 0) == 0
                 ? "killed"
                 : "reported";
    snprintf(pid, sizeof(pid), "%d", stray->pid);
    snprintf(parent, sizeof(parent), "%d", stray->parent);
    audit_record(AUDIT_STRAY,
                 AUDIT_FIELDS({"ACCOUNT", account}, {"PID", pid}, {"PPID", parent},
                              {"EXE", stray->program}, {"UNIT", unit}, {"ACTION", action}),
                 "%s: %s (process %s%s%s) is outside the sandbox; %s", account, stray->program, pid,
                 unit ? " of " : "", unit ? unit : "", action);
    return scan->kills ? KILLED : REPORTED;
}

static enum stray_state judge(struct scan *scan, const struct stray *stray, enum stray_state state)
{
    if (state == UNSEEN) {
        scan->has_new = true;
        return SUSPECTED;
    }
    if (state == KILLED || state == EXCUSED)
        return state;
    if (!scan->asked_policy)
        ask_policy(scan);
    if (!scan->confined || (state == REPORTED && !scan->kills))
        return state;
    if (state == SUSPECTED && scanner_is_excused(scan->scanner, scan->account->identity.name))
        return EXCUSED;
    return act(scan, stray);
}

static void visit(const struct stray *stray, void *data)
{
    struct scan *scan = data;
    enum stray_state state;
    char key[48];

    snprintf(key, sizeof(key), "%d:%llu", stray->pid, stray->start);
    state = judge(scan, stray, json_integer_value(json_object_get(scan->before, key)));
    json_object_set_new(scan->now, key, json_integer(state));
}

bool watcher_scan(int scanner, json_t **seen)
{
    json_auto_t *names = enrollment_list(false), *before = *seen;
    struct scan scan = {scanner, before, json_object()};
    const json_t *name;
    size_t i;

    json_array_foreach (names, i, name) {
        CLEANUP(account_freep) struct account *account = NULL;
        CLEANUP(freep) char *error = NULL;

        if (account_find(json_string_value(name), 0, &account, &error) < 0 ||
            account->identity.uid == 0)
            continue;
        account_remember(account);
        scan.account = account;
        scan.asked_policy = false;
        scanner_find(scanner, account->identity.uid, visit, &scan);
    }
    *seen = scan.now;
    return scan.has_new;
}
