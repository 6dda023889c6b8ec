/* The checks on one designated account that run nothing. */
#include "agent/cli/doctor/doctor.h"
#include "agent/enrollment/enrollment.h"
#include "agent/inspect/strays.h"
#include "agent/lib/designation.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

struct search {
    json_t *report;
    const char *account;
};

static bool is_in_group(const struct account *account)
{
    for (char **group = account->groups; *group; group++)
        if (streq(*group, PADDOCK_GROUP))
            return true;
    return false;
}

static void check_enrollment(json_t *report, const struct account *account)
{
    const char *name = account->identity.name;
    CLEANUP(freep) char *fix = text_format("paddock enroll %s", name);
    size_t before = json_array_size(report);

    if (!designation_is_paddock_shell(account->entry.pw_shell))
        doctor_problem(report, "enrolment", fix, "%s has the login shell %s, not " PADDOCK_SHELL,
                       name, account->entry.pw_shell);
    if (!is_in_group(account))
        doctor_problem(report, "enrolment", fix, "%s is not in the group " PADDOCK_GROUP, name);
    if (!enrollment_manager_is_masked(account->identity.uid))
        doctor_problem(report, "enrolment", fix, "%s's systemd user manager is not masked", name);
    if (json_array_size(report) == before)
        doctor_ok(report, "enrolment", "%s is fully enrolled", name);
    if (account_password_has_expired(name))
        doctor_warning(report, "password", "as root, reset it with passwd or chage",
                       "%s's password has expired, so ssh refuses it; it cannot be changed inside",
                       name);
}

static void report_stray(const struct stray *stray, void *data)
{
    const struct search *search = data;

    if (!strays_is_excused(stray, search->account))
        doctor_problem(search->report, "strays",
                       "end it, and start it again through paddock-sh; or set strays = \"kill\"",
                       "%s (process %d) runs as %s outside the sandbox", stray->program, stray->pid,
                       search->account);
}

static void check_strays(json_t *report, const struct account *account)
{
    struct search search = {report, account->identity.name};
    size_t before = json_array_size(report);
    int result = strays_find(account->identity.uid, report_stray, &search);

    if (result < 0)
        doctor_problem(report, "strays", "mount /proc", "cannot list processes: %s",
                       strerror(-result));
    if (json_array_size(report) == before)
        doctor_ok(report, "strays", "%s has no process outside the sandbox", search.account);
}

void doctor_check_account(json_t *report, const json_t *units, const struct account *account)
{
    check_enrollment(report, account);
    doctor_check_sshd(report, account->identity.name);
    doctor_check_account_rules(report, account);
    doctor_check_units(report, units, account);
    check_strays(report, account);
}
