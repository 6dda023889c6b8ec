/* paddock enroll and release */
#include "agent/cli/cli.h"
#include "agent/cli/homes.h"
#include "agent/enrollment/enrollment.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/text.h"

static int fail(const char *action, const char *name, const char *error)
{
    CLEANUP(freep) char *text = text_format("cannot %s %s: %s", action, name, error);
    CLEANUP(freep) char *escaped = text_escape(text);

    return cli_fail("%s", escaped);
}

static const struct change {
    int (*apply)(const struct account *, struct enrollment_outcome *, char **);
    enum audit_event event;
    const char *done;
    const char *nothing_to_do;
} enroll = {enrollment_enroll, AUDIT_ENROLL, "enrolled", "already enrolled"},
  release = {enrollment_release, AUDIT_RELEASE, "released", "not enrolled"};

/* A change that failed half-way is recorded too. The person is the one who logged in. */
static int record_change(const struct change *change, const char *name, const char *failure)
{
    const char *person = getlogin();

    return audit_record(change->event,
                        AUDIT_FIELDS({"ACCOUNT", name}, {"RUSER", person}, {"REASON", failure}),
                        "%s was %s%s", name, failure ? "partly " : "", change->done);
}

static int change_account(const struct cli_call *call, const struct change *change)
{
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int lock = enrollment_lock(&error);
    CLEANUP(account_freep) struct account *account = NULL;
    json_auto_t *warnings = json_array();
    struct enrollment_outcome outcome = {call->dry_run, .warnings = warnings};
    const char *name = call->operands[0];
    const json_t *warning;
    int result;
    size_t i;

    if (lock < 0 || account_find(name, 0, &account, &error) < 0)
        return fail(call->command, name, error);
    result = change->apply(account, &outcome, &error);
    if (outcome.changed && !call->dry_run &&
        record_change(change, account->entry.pw_name, error) < 0)
        cli_fail("warning: the change could not be written to the audit record");
    if (result < 0)
        return fail(call->command, name, error);
    if (change == &enroll)
        homes_warn_of_readable(call, account, warnings);
    if (call->json)
        return cli_print_json(json_pack("{ss sb sO}", "account", account->entry.pw_name, "changed",
                                        outcome.changed, "warnings", warnings));
    json_array_foreach (warnings, i, warning)
        cli_fail("warning: %s", json_string_value(warning));
    printf("%s %s %s.\n", name, outcome.changed && call->dry_run ? "would be" : "is",
           outcome.changed ? change->done : change->nothing_to_do);
    return CLI_EXIT_OK;
}

int cli_enroll(const struct cli_call *call)
{
    return change_account(call, &enroll);
}

int cli_release(const struct cli_call *call)
{
    return change_account(call, &release);
}
