/* The checks that are about no account. */
#include "agent/cli/doctor/doctor.h"
#include "agent/cli/log_state.h"
#include "agent/enrollment/wiring.h"
#include "agent/lib/call.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/reader.h"
#include "agent/root/network/inside.h"
#include "agent/root/network/redirect.h"
#include "managed/futile.h"

#include <sys/syscall.h>
#include <systemd/sd-journal.h>

static void check_kernel(json_t *report)
{
    int result;

    if (syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) < 0 && errno != EINVAL)
        doctor_problem(report, "kernel",
                       "use Linux 5.12 or later; in a container, allow the mount calls",
                       "mount_setattr is not available (%s)", strerror(errno));
    else
        doctor_ok(report, "kernel", "has the mount calls that views need");
    if ((result = redirect_make_table(INSIDE_NEW_NAMESPACE)) < 0)
        doctor_problem(report, "kernel", "load the modules nf_tables, nft_chain_nat and nft_redir",
                       "the kernel cannot redirect connections (%s), so only programs that use the "
                       "proxy variables reach the network",
                       strerror(-result));
    else
        doctor_ok(report, "kernel", "can redirect a sandbox's connections");
}

static void check_policy(json_t *report)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *error = NULL;
    const json_t *warning;
    size_t i;

    if (policy_load(PADDOCK_POLICY_DIR, &policy, &error) < 0) {
        doctor_problem(report, "policy", "mend it until \"paddock check\" accepts it", "%s", error);
        return;
    }
    doctor_ok(report, "policy", "is valid, with the digest %.12s", policy_digest(policy));

    json_auto_t *warnings = futile_warnings(policy);
    json_array_foreach (warnings, i, warning)
        doctor_warning(report, "policy", "change or remove the rule", "%s",
                       json_string_value(warning));
    doctor_check_policy_rules(report, policy_rules(policy));
}

static void check_daemon(json_t *report)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(WIRE_STATUS), answer = {0};
    CLEANUP(closep) int connection = call_daemon(&request, &answer, NULL, NULL);

    if (connection < 0)
        doctor_problem(report, "daemon", "systemctl enable --now paddockd.service",
                       "paddockd does not answer on " PADDOCK_SOCKET " (%s)",
                       strerror(-connection));
    else
        doctor_ok(report, "daemon", "paddockd answers");
}

static void check_pam(json_t *report)
{
    json_auto_t *wiring = wiring_verify(&wiring_system);
    const json_t *finding;
    size_t i;

    if (wiring_is_sound(wiring))
        doctor_ok(report, "pam", "every way in passes through pam_paddock.so, in the right order");
    json_array_foreach (json_object_get(wiring, "problems"), i, finding)
        doctor_problem(report, "pam", member_text(finding, "fix"), "%s: %s",
                       member_text(finding, "service"), member_text(finding, "problem"));
    json_array_foreach (json_object_get(wiring, "warnings"), i, finding)
        doctor_warning(report, "pam", member_text(finding, "fix"), "%s: %s",
                       member_text(finding, "service"), member_text(finding, "problem"));
}

/* journald empties the runtime journal once it stores to disk. */
static void check_journal(json_t *report)
{
    sd_journal *journal = NULL;
    int result = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);

    if (result >= 0)
        reader_settle_files(journal);
    if (result >= 0 && sd_journal_has_persistent_files(journal) > 0 &&
        sd_journal_has_runtime_files(journal) == 0)
        doctor_ok(report, "journal", "is persistent");
    else
        doctor_warning(report, "journal",
                       "set Storage=persistent in /etc/systemd/journald.conf, restart "
                       "systemd-journald and run \"journalctl --flush\"",
                       "the journal is volatile, so a reboot loses the audit records");
    sd_journal_close(journal);
}

/* The probes show whether a record arrives. This names what holds records up. */
static void check_log(json_t *report)
{
    CLEANUP(list_clear) struct list slowed = {0};

    if (log_state_is_failing())
        doctor_problem(report, "log", "start systemd-journald, or free space in " PADDOCK_LOG_DIR,
                       "neither the journal nor the fallback file takes records, so accounts wait "
                       "or are refused");
    log_state_list_slowed(&slowed);
    for (size_t i = 0; i < slowed.count; i++)
        doctor_warning(report, "log", "see what it runs with \"paddock audit --account ACCOUNT\"",
                       "%s is over its budget of audit records, and so is slowed", slowed.items[i]);
}

void doctor_check_host(json_t *report)
{
    check_kernel(report);
    doctor_check_id_map(report);
    check_policy(report);
    check_daemon(report);
    check_pam(report);
    doctor_check_sshd(report, NULL);
    check_journal(report);
    check_log(report);
}
