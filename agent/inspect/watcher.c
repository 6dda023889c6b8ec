#include "agent/inspect/watcher.h"

#include "agent/enrollment/enrollment.h"
#include "agent/enrollment/wiring.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/proc.h"
#include "agent/inspect/strays.h"
#include "agent/inspect/watcher_policy.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/designation.h"
#include "agent/lib/directory.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/watch.h"
#include "managed/cache.h"

#include <malloc.h>

enum stray_state {
    UNSEEN,
    SUSPECTED,
    REPORTED,
    KILLED,
    EXCUSED,
};

/* The two objects map "PID:START" to an enum stray_state. */
struct scan {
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

/* Root looks the account up again, so it is asked only when the note would change. */
static void remember(const struct account *account)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    const char *name = account->identity.name, *old = account->old_note, *note = account->note;

    if (note && !*note && designation_find_local(name))
        note = NULL;
    if (!account->designated || (note && old ? !streq(note, old) : note != old))
        holder_ask_name(HOLD_REMEMBER, name, &answer);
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
            remember(account);
    }
}

void watcher_heartbeat(void)
{
    json_auto_t *names = enrollment_list(false), *wiring = wiring_verify(&wiring_system);
    const json_t *problem = json_array_get(json_object_get(wiring, "problems"), 0);
    const char *pam = wiring_is_sound(wiring) ? WATCH_PAM_WIRED : WATCH_PAM_BROKEN;
    CLEANUP(freep) char *accounts = join_names(names), *error = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    bool valid = watcher_load_policy(&policy, &error) == 0;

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
    bool valid = watcher_load_policy(&policy, &error) == 0 &&
                 settings_from_policy(policy, &scan->account->identity, &settings, &error) == 0;

    scan->asked_policy = true;
    scan->confined = !valid || settings_bool(settings, KEY_ENABLED);
    scan->kills = valid && streq(settings_string(settings, KEY_STRAYS), "kill");
}

static bool kill_stray(const struct stray *stray)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(HOLD_KILL), answer = {0};

    wire_add_fd(&request, stray->directory);
    return holder_ask(&request, &answer) == 0;
}

/* The arguments stay out of the record: nothing has taken credentials from this process. */
static enum stray_state act(const struct scan *scan, const struct stray *stray)
{
    const char *account = scan->account->identity.name, *action;
    const char *unit = stray->unit;
    char pid[16], parent[16];

    action = scan->kills && kill_stray(stray) ? "killed" : "reported";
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
    if (state == SUSPECTED && strays_is_excused(stray, scan->account->identity.name))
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

static uid_t owner_of(const char *process)
{
    return strtoul(strchr(process, ' '), NULL, 10);
}

/* Those with a note may have left the group. Those with a process may be hidden by hidepid. */
static void add_candidates(const struct wire_message *processes, struct list *names)
{
    CLEANUP(closedirp) DIR *notes = opendir(DIRECTORY_NOTES);
    CLEANUP(list_clear) struct list owners = {0};
    const struct passwd *owner;
    const struct dirent *entry;

    while (notes && (entry = readdir(notes)))
        if (*entry->d_name != '.')
            list_add(names, entry->d_name);
    if (!directory_is_in_use())
        return;
    WIRE_EACH (process, processes, HOLD_PROCESS)
        list_add(&owners, strchr(process, ' '));
    list_sort(&owners);
    for (size_t i = 0; i < owners.count; i++)
        if ((owner = getpwuid(owner_of(owners.items[i]))) && directory_designates(owner) != 0)
            list_add(names, owner->pw_name);
}

static void scan_account(struct scan *scan, const char *name, const struct wire_message *processes)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *error = NULL;

    if (account_find(name, 0, &account, &error) < 0 || account->identity.uid == 0)
        return;
    remember(account);
    scan->account = account;
    scan->asked_policy = false;
    WIRE_EACH (process, processes, HOLD_PROCESS)
        if (account->designated && owner_of(process) == account->identity.uid) {
            strays_examine((pid_t)strtol(process, NULL, 10), account->identity.uid, visit, scan);
            proc_forget();
        }
    scan->account = NULL;
}

bool watcher_scan(json_t **seen)
{
    CLEANUP(wire_clear) struct wire_message processes = {0};
    json_auto_t *listed = enrollment_list(false), *before = *seen;
    CLEANUP(list_clear) struct list names = {0};
    struct scan scan = {before, json_object()};
    const json_t *name;
    size_t i;

    holder_ask(&WIRE_MESSAGE(HOLD_LIST), &processes);
    json_array_foreach (listed, i, name)
        list_add(&names, json_string_value(name));
    add_candidates(&processes, &names);
    list_sort(&names);
    for (i = 0; i < names.count; i++)
        scan_account(&scan, names.items[i], &processes);
    /* Reading the journal takes a megabyte that free() would keep. */
    malloc_trim(0);
    *seen = scan.now;
    return scan.has_new;
}
