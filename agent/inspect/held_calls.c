#include "agent/inspect/held_calls.h"

#include "agent/inspect/exec_arguments.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/notify.h"
#include "agent/inspect/proc.h"
#include "agent/inspect/refused_files.h"
#include "agent/inspect/ruled.h"
#include "agent/inspect/verdicts.h"
#include "agent/lib/designation.h"
#include "agent/lib/environment.h"
#include "agent/lib/invocation.h"
#include "agent/lib/paths.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/redact/redact.h"
#include "agent/lib/text.h"

#define SECRETS_MAX 256
#define REFUSALS_KEPT 256
#define PROBE_PROGRAMS 2 /* the policy's shell, and bash */

static int keep_secret(struct callers *callers, const char *value)
{
    WIRE_EACH (known, &callers->secrets, RECORDER_SECRET)
        if (streq(known, value))
            return 0;
    if (++callers->n_secrets > SECRETS_MAX)
        return -E2BIG;
    wire_add(&callers->secrets, RECORDER_SECRET, value);
    return callers->secrets.error;
}

static int learn_secret(const char *entry, void *data)
{
    struct callers *callers = data;

    WIRE_EACH (name, &callers->context, RECORDER_DENIED) {
        const char *value = environment_value(entry, name);

        if (value)
            return keep_secret(callers, value);
    }
    return 0;
}

static void redact(char **text, const char *const *secrets, const char *mask)
{
    if (*text && (*secrets || *mask)) {
        CLEANUP(wipep) char *plain = *text;

        *text = invocation_redact(plain, secrets, mask);
    }
}

/* Before quoting, which could split a secret. */
static void redact_call(const struct callers *callers, struct exec_call *call, struct list *words)
{
    CLEANUP(freep) const char **secrets = must(wire_get_all(&callers->secrets, RECORDER_SECRET));
    CLEANUP(list_clear) struct list masks = {0};

    redact_find(call->program, (const char *const *)call->arguments, &masks);
    for (size_t i = 0; i < masks.count; i++)
        redact(&call->arguments[i], secrets, masks.items[i]);
    for (size_t i = 0; i < words->count; i++)
        redact(&words->items[i], secrets, "");
    redact(&call->program, secrets, "");
    redact(&call->directory, secrets, "");
}

/* Whatever else a probe starts, as from a start-up file, is the account's doing. */
static bool is_probe(struct callers *callers, const char *program, const char *line)
{
    return wire_get(&callers->context, RECORDER_PROBE) && ++callers->n_programs <= PROBE_PROGRAMS &&
           (starts_with(program, "/usr/") || starts_with(program, "/bin/")) &&
           strstr(line, PROBE_MARK);
}

static struct exec_report describe(struct callers *callers, struct exec_call *call)
{
    const struct owner *owner = owners_note_exec(&callers->group, call->process, call->parent);
    struct exec_report report = {
        .session = copy_text(callers->group.session),
        .policy = copy_text(wire_get(&callers->context, RECORDER_POLICY)),
        .program = take_ptr(&call->program),
        .arguments = must(invocation_quote((const char *const *)call->arguments)),
        .directory = take_ptr(&call->directory),
        .process = call->process,
        .parent = call->parent,
        .n_omitted = call->n_omitted,
        .uid = call->uid,
        .command_id = *owner->command ? copy_text(owner->command) : NULL,
    };

    report.is_probe = is_probe(callers, report.program, report.arguments);
    return report;
}

/* A service can hand denied variables to the shell, which is where they are removed. */
static bool brings_secrets(const struct callers *callers, const struct exec_call *call)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};

    return wire_get(&callers->context, RECORDER_DENIED) &&
           designation_is_paddock_shell(call->program) &&
           holder_ask_number(HOLD_IS_FRESH, HOLD_PROCESS, call->process, &answer) == 0;
}

/* Gives the error with which the call is to fail, or 0 if it is dealt with. */
static int inspect(struct callers *callers, int listener, const struct seccomp_notif *notice)
{
    CLEANUP(exec_clear) struct exec_call call = EXEC_CALL_NONE;
    CLEANUP(exec_report_clear) struct exec_report report = {0};
    CLEANUP(list_clear) struct list words = {0};
    int result = exec_read(notice, &call);

    if (result == 0 && brings_secrets(callers, &call))
        result = exec_each_variable(&call, learn_secret, callers);
    if (result < 0)
        return result;
    if (call.uid == owners_account())
        ruled_find(&call, &words);
    redact_call(callers, &call, &words);
    /* If the caller has died, its process id may be another's by now. */
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice->id) < 0)
        return -ESRCH;
    report = describe(callers, &call);
    if (words.count > 0)
        verdicts_ask(listener, notice->id, &report, &words);
    else
        records_release_call(listener, notice->id, &report);
    return 0;
}

/* The number of a mount namespace can pass to another, but the account stays in its PID namespace.
 */
static bool is_on_the_host(const struct callers *callers, pid_t pid)
{
    ino_t mounts = wire_get_bits(&callers->context, RECORDER_HOST_MOUNTS), pids;

    return mounts != 0 && proc_namespace(pid, "ns/mnt") == mounts &&
           (pids = proc_namespace(pid, "ns/pid")) != 0 &&
           pids == proc_namespace(getpid(), "ns/pid");
}

/* A program that tries in a loop gets one record. */
static bool is_repeat(pid_t process, const struct refused_file *refused)
{
    static struct list recent;
    CLEANUP(freep) char *key = text_format("%d %s %s", process, refused->access, refused->path);

    if (list_has(&recent, key))
        return true;
    if (recent.count == REFUSALS_KEPT)
        list_clear(&recent);
    list_add(&recent, key);
    return false;
}

static void observe(const struct callers *callers, const struct file_call *call,
                    const struct seccomp_notif *notice)
{
    const struct refused_file refused = refused_examine(call, notice);
    CLEANUP(freep) char *path = refused.path, *program = NULL;
    struct file_report report = {"denied",       path,       callers->group.session,
                                 refused.reason, .count = 1, .access = refused.access};
    uid_t uid;

    if (path && !starts_with(path, PROBE_MARK) &&
        proc_family((pid_t)notice->pid, &report.process, &report.parent, &uid) == 0 &&
        uid == owners_account() && !is_repeat(report.process, &refused)) {
        program = proc_link(report.process, "exe");
        report.program = program;
        records_write_file(&report);
    }
}

void held_calls_answer(struct callers *callers, int listener, const struct seccomp_notif *notice)
{
    const struct file_call *call = refused_find_call(notice);
    int error = 0;

    if (call)
        observe(callers, call, notice);
    if (call || is_on_the_host(callers, (pid_t)notice->pid) ||
        (error = inspect(callers, listener, notice)) < 0)
        notify_answer(listener, notice->id, error);
}

int held_calls_begin(struct callers *callers)
{
    pid_t service = wire_number(wire_get(&callers->context, RECORDER_PROCESS));
    int result = 0;

    callers->group.session = wire_get(&callers->context, RECORDER_SESSION);
    callers->group.command = wire_get(&callers->context, RECORDER_COMMAND_ID);
    if (service > 0)
        owners_add_group(&callers->group, service);
    WIRE_EACH (secret, &callers->context, RECORDER_SECRET)
        if (result == 0)
            result = keep_secret(callers, secret);
    return result;
}

void held_calls_end(struct callers *callers)
{
    owners_remove_group(&callers->group);
    wire_clear(&callers->context);
    wire_clear(&callers->secrets);
}
