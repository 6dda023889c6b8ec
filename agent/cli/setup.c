/* paddock setup */
#include "agent/base/text.h"
#include "agent/cli/cli.h"
#include "agent/enrollment/enrollment.h"
#include "agent/enrollment/wiring.h"

static const char *member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static void print_findings(const json_t *report, const char *list, const char *label)
{
    const json_t *finding;
    size_t i;

    json_array_foreach (json_object_get(report, list), i, finding)
        cli_fail("%s%s: %s\n  to fix: %s", label, member(finding, "service"),
                 member(finding, "problem"), member(finding, "fix"));
}

static int print_setup(const struct cli_call *call, json_t *report, bool changed)
{
    const json_t *files = json_object_get(report, "files"), *file;
    int status = wiring_is_sound(report) ? CLI_EXIT_OK : CLI_EXIT_FINDING;
    size_t i;

    if (json_object_set_new(report, "changed", json_boolean(changed || json_array_size(files))) < 0)
        return cli_fail("out of memory");
    if (call->json)
        return cli_print_json(json_incref(report)) == CLI_EXIT_OK ? status : CLI_EXIT_FINDING;
    json_array_foreach (files, i, file)
        printf("Changed %s\n", json_string_value(file));
    print_findings(report, "warnings", "warning: ");
    print_findings(report, "problems", "");
    if (status == CLI_EXIT_OK)
        puts(call->remove ? "Paddock is out of PAM." : "PAM is wired and verified.");
    else if (json_array_size(files) == 0)
        cli_fail("no PAM file was changed");
    return status;
}

/* Without PAM, cron, at and sudo would run a designated account's commands unconfined. */
static int check_none_enrolled(char **error)
{
    json_auto_t *names = enrollment_list();
    CLEANUP(freep) char *text = json_dumps(names, 0);

    if (!text)
        return text_fail(error, -EIO, "cannot list the designated accounts: %s", strerror(errno));
    if (json_array_size(names) > 0)
        return text_fail(error, -EBUSY,
                         "%s would run unconfined; delete each account, or make it an ordinary one "
                         "with \"paddock release ACCOUNT\"",
                         text);
    return 0;
}

int cli_setup(const struct cli_call *call)
{
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int lock = enrollment_lock(&error);
    struct enrollment_outcome outcome = {0};
    json_auto_t *report = NULL;

    if (lock < 0 ||
        (call->remove ? check_none_enrolled(&error) : enrollment_prepare(&outcome, &error)) < 0)
        return cli_fail("cannot %s Paddock: %s", call->remove ? "remove" : "set up",
                        error ? error : "out of memory");
    report = call->remove ? wiring_remove(&wiring_system) : wiring_add(&wiring_system);
    return print_setup(call, report, outcome.changed);
}
