/* paddock status, stop and exec. */
#include "agent/cli/ask.h"
#include "agent/cli/log_state.h"
#include "agent/lib/account.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/policy.h"

static void print_sandbox(const json_t *sandbox)
{
    const json_t *processes = json_object_get(sandbox, "processes"), *process;
    size_t i, count = json_array_size(processes);

    printf("%s%s%s: sandbox %lld, %zu process%s%s%s\n", cli_text(sandbox, "account"),
           *cli_text(sandbox, "task") ? ", task " : "", cli_text(sandbox, "task"),
           json_integer_value(json_object_get(sandbox, "pid")), count, count == 1 ? "" : "es",
           json_is_true(json_object_get(sandbox, "frozen")) ? ", frozen" : "",
           json_is_true(json_object_get(sandbox, "slowed"))
               ? ", slowed: it is over its budget of audit records"
               : "");
    json_array_foreach (processes, i, process)
        printf("  %7lld  %s%s\n", json_integer_value(json_object_get(process, "pid")),
               cli_text(process, "command"),
               json_is_true(json_object_get(process, "oldRules")) ? "  (under old rules)" : "");
}

static void print_policy_fault(FILE *out)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *error = NULL, *shown = NULL;

    if (policy_load(PADDOCK_POLICY_DIR, &policy, &error) == 0)
        return;
    shown = must(text_escape(error ? error : "out of memory"));
    fprintf(out, "The policy is broken, so new commands are refused:\n  %s\n", shown);
    fflush(out);
}

static void print_requests(const json_t *requests, FILE *out)
{
    size_t i, count = json_array_size(requests);
    const json_t *request;

    if (count > 0)
        fprintf(out, "%zu request%s waiting; see \"paddock approvals\":\n", count,
                count == 1 ? " is" : "s are");
    json_array_foreach (requests, i, request)
        fprintf(out, "  %s  %s, %s: %s\n", cli_text(request, "id"), cli_text(request, "account"),
                cli_text(request, "kind"), cli_text(request, "subject"));
}

/* What needs root's hand comes first. The JSON stays a list of sandboxes. */
int cli_status(const struct cli_call *call)
{
    json_auto_t *sandboxes = NULL, *requests = NULL;
    FILE *alerts = call->json ? stderr : stdout;
    json_t *sandbox;
    size_t i;

    if (geteuid() == 0) {
        print_policy_fault(alerts);
        if (log_state_is_failing())
            fputs("Neither the journal nor " PADDOCK_LOG_DIR
                  " takes audit records, so accounts wait or are refused.\n",
                  alerts);
        if (!(requests = cli_ask_all(WIRE_APPROVALS)))
            return CLI_EXIT_FINDING;
        print_requests(requests, alerts);
    }
    if (!(sandboxes = cli_ask_all(WIRE_STATUS)))
        return CLI_EXIT_FINDING;
    json_array_foreach (sandboxes, i, sandbox)
        if (log_state_is_slowed(cli_text(sandbox, "account")))
            json_object_set_new(sandbox, "slowed", json_true());
    if (call->json)
        return cli_print_json(json_incref(sandboxes));
    if (json_array_size(sandboxes) == 0)
        puts("No sandbox is running.");
    json_array_foreach (sandboxes, i, sandbox)
        print_sandbox(sandbox);
    return CLI_EXIT_OK;
}

int cli_stop(const struct cli_call *call)
{
    CLEANUP(account_freep) struct account *account = NULL;
    struct wire_message request = WIRE_MESSAGE(WIRE_STOP);
    CLEANUP(freep) char *error = NULL;
    json_auto_t *report = NULL;

    if (account_find(call->operands[0], 0, &account, &error) < 0)
        return cli_fail("%s", error ? error : "out of memory");
    request.header.account = account->entry.pw_uid;
    report = cli_ask(&request);
    if (!report)
        return CLI_EXIT_FINDING;
    if (call->json)
        return cli_print_json(json_incref(report));
    printf(json_is_true(json_object_get(report, "changed")) ? "Stopped the sandbox of %s.\n"
                                                            : "No sandbox of %s was running.\n",
           account->entry.pw_name);
    return CLI_EXIT_OK;
}

/* The shell does the talking and the relaying. */
int cli_exec(const struct cli_call *call)
{
    CLEANUP(freep) const char **argv = calloc(call->n_operands + 3, sizeof(*argv));

    if (argv) {
        argv[0] = PADDOCK_SHELL;
        argv[1] = call->unsandboxed ? WIRE_UNSANDBOXED_OPTION : WIRE_EXEC_OPTION;
        memcpy(argv + 2, call->operands, call->n_operands * sizeof(*argv));
        execv(PADDOCK_SHELL, (char **)argv);
    }
    cli_fail("cannot run " PADDOCK_SHELL ": %s", strerror(errno));
    return PADDOCK_EXIT_REFUSED;
}
