/* paddock doctor */
#include "agent/cli/cli.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/enrollment/enrollment.h"
#include "agent/lib/reader/reader.h"

static void examine(json_t *report, const json_t *units, const char *name)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *error = NULL;

    if (account_find(name, 0, &account, &error) < 0) {
        doctor_problem(report, "enrolment", "mend the name service, or take it out of /etc/group",
                       "%s", error);
        return;
    }
    account_remember(account);
    doctor_check_account(report, units, account);
    if (account_is_frozen(account->identity.uid))
        doctor_warning(report, "frozen", "when the incident is over, run \"paddock thaw\"",
                       "%s is frozen, so no probe ran", name);
    else
        doctor_probe(report, account);
}

static bool is_listed(const json_t *names, const char *wanted)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (streq(json_string_value(json_array_get(names, i)), wanted))
            return true;
    return false;
}

static int print_report(const struct cli_call *call, json_t *report)
{
    size_t n_problems = 0, i;
    const json_t *check;

    json_array_foreach (report, i, check) {
        n_problems += streq(reader_text(check, "status"), "problem");
        if (call->json)
            continue;
        printf("%-8s %-10s %s\n", reader_text(check, "status"), reader_text(check, "check"),
               reader_text(check, "detail"));
        if (*reader_text(check, "fix"))
            printf("%19s to fix: %s\n", "", reader_text(check, "fix"));
    }
    if (call->json && cli_print_json(json_pack("{sbsO}", "ok", n_problems == 0, "checks", report)))
        return CLI_EXIT_FINDING;
    return n_problems > 0 || json_array_size(report) == 0 ? CLI_EXIT_FINDING : CLI_EXIT_OK;
}

int cli_doctor(const struct cli_call *call)
{
    json_auto_t *report = json_array(), *names = NULL, *units = NULL;
    const json_t *name;
    size_t i;

    if (geteuid() != 0)
        return cli_fail("doctor runs probes as other accounts; run it as root");
    if (!(names = enrollment_list(true)))
        return cli_fail("cannot list the designated accounts: %s", strerror(errno));
    if (call->account && !is_listed(names, call->account))
        return cli_fail("%s is not a designated account", call->account);
    doctor_check_host(report);
    doctor_check_selinux(report);
    units = doctor_find_units(report);
    json_array_foreach (names, i, name)
        if (!call->account || streq(call->account, json_string_value(name)))
            examine(report, units, json_string_value(name));
    if (json_array_size(names) == 0)
        doctor_warning(report, "enrolment", "paddock enroll ACCOUNT",
                       "no account is designated, so no probe ran");
    return print_report(call, report);
}
