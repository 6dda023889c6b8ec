/*
 * paddock-record: one account's recorder, which the broker starts as root. It writes the record of
 * each call that its inspector reports, and only then lets that call go on.
 */
#include "agent/inspect/exec_report.h"
#include "agent/inspect/inspector.h"
#include "agent/inspect/notify.h"
#include "agent/inspect/verdicts.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/recorder_protocol.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define MESSAGE_ARGV_MAX 400

static int write_record(const char *account, const struct exec_report *call)
{
    char pid[16], parent[16], omitted[16], uid[16];

    snprintf(pid, sizeof(pid), "%d", call->process);
    snprintf(parent, sizeof(parent), "%d", call->parent);
    snprintf(uid, sizeof(uid), "%u", call->uid);
    snprintf(omitted, sizeof(omitted), "%d", call->n_omitted);
    return audit_record(
        AUDIT_EXEC,
        AUDIT_FIELDS({"ACCOUNT", account}, {"SESSION", call->session}, {"POLICY", call->policy},
                     {"EXE", call->program}, {"ARGV", call->arguments}, {"CWD", call->directory},
                     {"PID", pid}, {"PPID", parent}, {"UID", uid}, {"COMMAND_ID", call->command_id},
                     {"PROBE", call->is_probe ? "yes" : NULL},
                     {"ARGV_OMITTED", call->n_omitted ? omitted : NULL}),
        "%s: started %s: %.*s%s", account, call->program, MESSAGE_ARGV_MAX, call->arguments,
        strlen(call->arguments) > MESSAGE_ARGV_MAX ? "..." : "");
}

/* The change has happened, so a failure here refuses nothing. It leaves a gap in the numbers. */
static void write_file_record(const char *account, struct file_report change)
{
    char pid[16], parent[16], count[24];

    snprintf(pid, sizeof(pid), "%d", change.process);
    snprintf(parent, sizeof(parent), "%d", change.parent);
    snprintf(count, sizeof(count), "%ju", (uintmax_t)change.count);
    audit_record(
        AUDIT_FILE,
        AUDIT_FIELDS({"ACCOUNT", account}, {"SESSION", change.session}, {"ACTION", change.action},
                     {"PATH", change.path}, {"PID", change.process > 0 ? pid : NULL},
                     {"PPID", change.parent > 0 ? parent : NULL}, {"COUNT", count},
                     {"REASON", change.reason}, {"ACCESS", change.access}, {"EXE", change.program}),
        "%s: %s %.400s (%s)", account, change.action, change.path ? change.path : "changes", count);
}

static void allow(const char *account, const struct exec_report *call)
{
    notify_answer(call->listener, call->id, write_record(account, call) < 0 ? -EIO : 0);
}

/* Gives -ECONNRESET once the inspector has ended. */
static int serve(int inspector, const char *account, uid_t uid, const char *socket_path)
{
    for (;;) {
        CLEANUP(wire_clear) struct wire_message message = {0};
        struct exec_report call;
        int result;

        verdicts_await(inspector, allow, account);
        if ((result = exec_report_receive(inspector, &message, &call)) < 0)
            return result;
        if (result == 0)
            unlink(socket_path);
        else if (result == EXEC_REPORT_FILE)
            write_file_record(account, file_report_read(&message));
        else if (wire_get(&message, EXEC_REPORT_WORD))
            verdicts_ask(uid, &message, &call);
        else
            allow(account, &call);
    }
}

/* Nobody reads this program's stderr, and the account sees only that no program starts. */
static int give_up(const char *account, const char *reason)
{
    audit_record(AUDIT_REFUSED, AUDIT_FIELDS({"ACCOUNT", account}, {"REASON", reason}),
                 "%s: programs cannot be recorded, so none can start: %s", account, reason);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct confinement_ids user, account;
    struct sockaddr_un address = {0};
    socklen_t size = sizeof(address);
    int inspector, result;

    if (argc != 4 || getsockname(RECORDER_SOCKET_FD, (struct sockaddr *)&address, &size) < 0) {
        fputs("paddock: " RECORDER_NAME " is started by paddockd, and not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    account = (struct confinement_ids){strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10)};
    if (confinement_find_user(&user) < 0)
        _exit(give_up(argv[1], CONFINEMENT_NO_USER));
    if ((result = inspector = inspector_start(user, account)) < 0 ||
        (result = confinement_enter_recorder()) < 0)
        _exit(give_up(argv[1], strerror(-result)));
    close(RECORDER_SOCKET_FD);
    close(RECORDER_BASE_FD);
    result = serve(inspector, argv[1], account.uid, address.sun_path);
    _exit(result == -ECONNRESET && wait(NULL) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
