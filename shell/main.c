#include "agent/lib/call.h"
#include "agent/lib/environment.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "shell/descriptors.h"
#include "shell/shell.h"

#include <sys/prctl.h>

static _Noreturn void refuse_without_daemon(int error)
{
    const char *name = environment_get((const char **)environ, "LOGNAME");
    const char *reason = call_failure(error);

    /* The name is only the caller's claim. journald adds the uid. */
    call_record_refusal(name ? name : "unknown", reason ? reason : "no daemon");
    outcome_refuse("%s", reason ? reason : "no daemon");
}

/*
 * A sandbox that is nested in Paddock's may forbid Unix sockets and pass in descriptors, as Claude
 * Code's does. The command that made it is on record, and so is each program in it.
 */
static void run_if_nested(char **argv)
{
    const char *shell = environment_get((const char **)environ, SANDBOX_SHELL_VARIABLE);
    char sandbox[32] = "", own[32] = "";

    if (!shell || readlink(SANDBOX_USERS_LINK, sandbox, sizeof(sandbox) - 1) < 0 ||
        readlink("/proc/self/ns/user", own, sizeof(own) - 1) < 0 || streq(sandbox, own))
        return;
    argv[0] = text_format("%s%s", *argv[0] == '-' ? "-" : "", basename(shell));
    execv(shell, argv);
}

/* Gives the part of argv that the request is about. */
static char **describe(char **argv, struct wire_message *request)
{
    const char *first = argv[1] ? argv[1] : "";
    bool unsandboxed = streq(first, WIRE_UNSANDBOXED_OPTION);
    const char *task = streq(first, WIRE_TASK_OPTION) ? argv[2] : NULL;
    bool exec = unsandboxed || task || streq(first, WIRE_EXEC_OPTION);

    if (exec)
        argv += task ? 3 : 2;
    *request = WIRE_MESSAGE(exec ? WIRE_EXEC : WIRE_COMMAND);
    wire_add(request, WIRE_TASK_NAME, task);
    wire_add(request, WIRE_UNSANDBOXED, unsandboxed ? "" : NULL);
    wire_add(request, WIRE_TERMINAL, isatty(STDERR_FILENO) ? "" : NULL);
    wire_add_all(request, WIRE_ARGUMENT, (const char **)argv);
    wire_add_all(request, WIRE_VARIABLE, (const char **)environ);
    return argv;
}

/* Nothing holds a task's socket while the daemon restarts. */
static int call(struct wire_message *request, struct wire_message *answer)
{
    int tries = environment_get((const char **)environ, SANDBOX_TASK_VARIABLE) ? 100 : 1, daemon;

    while ((daemon = call_daemon(request, answer, outcome_tell, NULL)) == -ECONNREFUSED &&
           --tries > 0)
        usleep(100000);
    return daemon;
}

int main(int argc, char **argv)
{
    struct wire_message request, answer = {0};
    const char *reason;
    int daemon;

    if (argc > 0)
        traced_run(argv);
    /* Keeps the account out of this process's memory, environment and descriptors. */
    if (argc < 1 || prctl(PR_SET_DUMPABLE, 0) < 0)
        outcome_refuse("cannot start");
    descriptors_hold_standard();
    argv = describe(argv, &request);
    if (request.header.type == WIRE_COMMAND)
        run_if_nested(argv);
    daemon = call(&request, &answer);
    wire_clear(&request);
    if (daemon < 0)
        refuse_without_daemon(daemon);
    if (answer.header.type == WIRE_RUN_HERE)
        here_run(daemon, &answer, argv);
    if (answer.header.type == WIRE_RUN_FOR_YOU)
        for_you_run(daemon, &answer);
    reason = wire_get(&answer, WIRE_TEXT);
    outcome_refuse("%s", reason ? reason : "the daemon's answer makes no sense");
}
