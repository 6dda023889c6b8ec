/* The settings of sshd's that Paddock depends on. */
#include "agent/cli/doctor/capture.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/enrollment/sshd_drop_in.h"
#include "agent/lib/text.h"

/* Whether `sshd -T` has this keyword with another value. */
static bool differs(const struct capture *said, const char *keyword, const char *value)
{
    CLEANUP(freep) char *start = text_format("\n%s ", keyword);
    const char *found = strcasestr(said->text, start);

    if (!found)
        return false;
    found += strlen(start);
    return !starts_with(found, value) || found[strlen(value)] != '\n';
}

static bool allows_remote(const struct capture *said, const char *keyword)
{
    return differs(said, keyword, "no") && differs(said, keyword, "local") &&
           differs(said, "disableforwarding", "yes");
}

static void check_forwarding(json_t *report, const char *account, const struct capture *said)
{
    /* Some releases of sshd do not apply DisableForwarding to the agent and X11. */
    const struct {
        const char *name, *line;
        bool is_on;
    } kinds[] = {
        {"remote TCP", "PermitListen none",
         allows_remote(said, "allowtcpforwarding") && differs(said, "permitlisten", "none")},
        {"remote Unix-socket", "AllowStreamLocalForwarding no",
         allows_remote(said, "allowstreamlocalforwarding")},
        {"agent", "AllowAgentForwarding no", differs(said, "allowagentforwarding", "no")},
        {"X11", "X11Forwarding no", differs(said, "x11forwarding", "no")},
    };
    size_t before = json_array_size(report);

    for (size_t i = 0; i < COUNT(kinds); i++) {
        CLEANUP(freep)
        char *fix = text_format("put \"%s\" under \"Match Group " PADDOCK_GROUP
                                "\" or \"Match User %s\" in " SSHD_DROP_IN
                                ", see that sshd reads it before any other match, and reload sshd",
                                kinds[i].line, account);

        if (kinds[i].is_on)
            doctor_warning(report, "forwarding", fix,
                           "%s forwarding is on for %s, so its commands can use what a login "
                           "forwards, off the record",
                           kinds[i].name, account);
    }
    if (json_array_size(report) == before)
        doctor_ok(report, "forwarding", "remote, agent and X11 forwarding are off for %s", account);
}

/* A Match block can give an account other settings. */
static void check_for_account(json_t *report, const char *account)
{
    CLEANUP(freep) char *login = text_format("user=%s,host=localhost,addr=127.0.0.1", account);
    struct capture said;

    capture_run((const char *const[]){SSHD_PROGRAM, "-T", "-C", login, NULL}, NULL, &said);
    if (said.status == 0 && differs(&said, "pamservicename", "sshd"))
        doctor_problem(report, "sshd", "leave PAMServiceName at \"sshd\" for this account",
                       "sshd has its own PAMServiceName, and only the service \"sshd\" can join a "
                       "sandbox, so every login of %s is refused",
                       account);
    if (said.status == 0)
        check_forwarding(report, account, &said);
}

static void check_for_all(json_t *report)
{
    struct capture said;

    capture_run((const char *const[]){SSHD_PROGRAM, "-T", NULL}, NULL, &said);
    if (said.status != 0)
        doctor_warning(report, "sshd", "make \"sshd -T\" succeed, and look for \"usepam yes\"",
                       "cannot read its settings: %s", capture_first_line(&said));
    else if (!strcasestr(said.text, "\nusepam yes\n"))
        doctor_problem(report, "sshd", "set \"UsePAM yes\" in /etc/ssh/sshd_config and reload sshd",
                       "UsePAM is off, so port forwarding and internal-sftp are not confined");
    else
        doctor_ok(report, "sshd", "UsePAM is on");
}

void doctor_check_sshd(json_t *report, const char *account)
{
    bool installed = access(SSHD_PROGRAM, X_OK) == 0;

    if (installed && account)
        check_for_account(report, account);
    else if (installed)
        check_for_all(report);
    else if (!account)
        doctor_ok(report, "sshd", "is not installed");
}
