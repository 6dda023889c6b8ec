#include "agent/inspect/records.h"

#include "agent/inspect/notify.h"
#include "agent/lib/audit/audit.h"

#define MESSAGE_ARGV_MAX 400

static const char *the_account;

void records_start(const char *account, int channel)
{
    the_account = account;
    audit_use_channel(channel);
}

static int write_exec(const struct exec_report *call)
{
    char pid[16], parent[16], omitted[24], uid[16];

    snprintf(pid, sizeof(pid), "%d", call->process);
    snprintf(parent, sizeof(parent), "%d", call->parent);
    snprintf(uid, sizeof(uid), "%u", call->uid);
    snprintf(omitted, sizeof(omitted), "%zu", call->n_omitted);
    return audit_record(
        AUDIT_EXEC,
        AUDIT_FIELDS({"ACCOUNT", the_account}, {"SESSION", call->session}, {"POLICY", call->policy},
                     {"EXE", call->program}, {"ARGV", call->arguments}, {"CWD", call->directory},
                     {"PID", pid}, {"PPID", parent}, {"UID", uid}, {"COMMAND_ID", call->command_id},
                     {"PROBE", call->is_probe ? "yes" : NULL},
                     {"ARGV_OMITTED", call->n_omitted ? omitted : NULL}),
        "%s: started %s: %.*s%s", the_account, call->program, MESSAGE_ARGV_MAX, call->arguments,
        strlen(call->arguments) > MESSAGE_ARGV_MAX ? "..." : "");
}

void records_release_call(int listener, uint64_t id, const struct exec_report *call)
{
    notify_answer(listener, id, write_exec(call) < 0 ? -EIO : 0);
}

void exec_report_clear(struct exec_report *report)
{
    free(report->session);
    free(report->policy);
    free(report->directory);
    free(report->command_id);
    free(report->program);
    free(report->arguments);
    *report = (struct exec_report){0};
}

/* The change has happened, so a failure here refuses nothing. */
void records_write_file(const struct file_report *change)
{
    char pid[16], parent[16], count[24];

    snprintf(pid, sizeof(pid), "%d", change->process);
    snprintf(parent, sizeof(parent), "%d", change->parent);
    snprintf(count, sizeof(count), "%ju", (uintmax_t)change->count);
    audit_record(AUDIT_FILE,
                 AUDIT_FIELDS({"ACCOUNT", the_account}, {"SESSION", change->session},
                              {"ACTION", change->action}, {"PATH", change->path},
                              {"PID", change->process > 0 ? pid : NULL},
                              {"PPID", change->parent > 0 ? parent : NULL}, {"COUNT", count},
                              {"REASON", change->reason}, {"ACCESS", change->access},
                              {"EXE", change->program}),
                 "%s: %s %.400s (%s)", the_account, change->action,
                 change->path ? change->path : "changes", count);
}
