/* paddock setup */
#include "agent/cli/cli.h"
#include "agent/enrollment/enrollment.h"
#include "agent/enrollment/sshd_drop_in.h"
#include "agent/enrollment/wiring.h"
#include "agent/lib/designation.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

static void print_findings(const json_t *report, const char *list, const char *label)
{
    const json_t *finding;
    size_t i;

    json_array_foreach (json_object_get(report, list), i, finding)
        cli_fail("%s%s: %s\n  to fix: %s", label, member_text(finding, "service"),
                 member_text(finding, "problem"), member_text(finding, "fix"));
}

static bool sshd_has_changed(const json_t *report)
{
    const char *action = member_text(json_object_get(report, "sshd"), "action");

    return action && !streq(action, "none");
}

static void print_sshd(const json_t *report)
{
    const json_t *sshd = json_object_get(report, "sshd");

    if (sshd_has_changed(report))
        printf("%s was %s%s.\n", member_text(sshd, "file"), member_text(sshd, "action"),
               json_is_true(json_object_get(sshd, "reloaded")) ? ", and sshd reloaded" : "");
    if (member_text(sshd, "problem"))
        cli_fail("warning: sshd: %s\n  to fix: %s", member_text(sshd, "problem"),
                 member_text(sshd, "fix"));
}

static int print_setup(const struct cli_call *call, json_t *report, bool changed)
{
    const json_t *files = json_object_get(report, "files"), *item;
    int status = wiring_is_sound(report) ? CLI_EXIT_OK : CLI_EXIT_FINDING;
    size_t i;

    changed = changed || json_array_size(files) > 0 || sshd_has_changed(report);
    json_object_set_new(report, "changed", json_boolean(changed));
    if (call->json)
        return cli_print_json(json_incref(report)) == CLI_EXIT_OK ? status : CLI_EXIT_FINDING;
    json_array_foreach (files, i, item)
        printf("Changed %s\n", json_string_value(item));
    json_array_foreach (json_object_get(report, "barred"), i, item)
        printf("%s is still enrolled, so PAM now refuses it.\n", json_string_value(item));
    print_sshd(report);
    print_findings(report, "warnings", "warning: ");
    print_findings(report, "problems", "");
    if (status == CLI_EXIT_OK)
        puts(call->remove ? "Paddock is out of PAM." : "PAM is wired and verified.");
    else if (json_array_size(files) == 0)
        cli_fail("no PAM file was changed");
    return status;
}

static bool is_in_group(const char *name)
{
    const struct passwd *found = getpwnam(name);
    /* The group alone counts here, and for root too. */
    struct passwd entry = {
        .pw_name = (char *)name, .pw_uid = 1, .pw_gid = found ? found->pw_gid : -1U};

    return designation_check(&entry, DESIGNATION_GROUP_FILE) > 0;
}

/* Without the module, cron, at and sudo would run an account unconfined, so its group is barred. */
static int check_can_bar(const json_t *names, char **error)
{
    const json_t *name;
    size_t i;

    if (!names)
        return text_fail(error, -EIO, "cannot list the designated accounts: %s", strerror(errno));
    if (json_array_size(names) > 0 && is_in_group("root"))
        return text_fail(error, -EBUSY,
                         "root would be locked out; take it out of the group " PADDOCK_GROUP);
    json_array_foreach (names, i, name)
        if (!is_in_group(json_string_value(name)))
            return text_fail(error, -EBUSY,
                             "\"%s\" is designated, but not by /etc/group, and would run "
                             "unconfined; enroll it, release it or delete it",
                             json_string_value(name));
    return 0;
}

/* Only whether it has work to do, and not yet whether it could do that. */
static int try_setup(const struct cli_call *call, bool changed)
{
    json_auto_t *report = wiring_verify(&wiring_system);

    changed = changed || !wiring_is_sound(report);
    if (call->json)
        return cli_print_json(json_pack("{sb}", "changed", changed));
    puts(changed ? "Setup would change this host." : "Setup would change nothing.");
    return CLI_EXIT_OK;
}

int cli_setup(const struct cli_call *call)
{
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int lock = enrollment_lock(&error);
    struct enrollment_outcome outcome = {call->dry_run};
    json_auto_t *names = lock >= 0 && call->remove ? enrollment_list(true) : NULL, *report = NULL;

    if (call->dry_run && call->remove)
        return cli_misuse(call, "--dry-run does not go with --remove");
    if (lock < 0 ||
        (call->remove ? check_can_bar(names, &error) : enrollment_prepare(&outcome, &error)) < 0)
        return cli_fail("cannot %s Paddock: %s", call->remove ? "remove" : "set up", error);
    if (call->dry_run)
        return try_setup(call, outcome.changed);

    enum sshd_drop_in_wish wish = SSHD_DROP_IN_LEAVE;
    if (call->remove && json_array_size(names) == 0)
        wish = SSHD_DROP_IN_REMOVE;
    else if (!call->remove && !wiring_is_present(&wiring_system))
        wish = SSHD_DROP_IN_WRITE;
    report = call->remove ? wiring_remove(&wiring_system, json_array_size(names) > 0)
                          : wiring_add(&wiring_system);
    if (names && wiring_is_sound(report))
        json_object_set(report, "barred", names);
    json_object_set_new(report, "sshd",
                        sshd_drop_in_apply(wiring_is_sound(report) ? wish : SSHD_DROP_IN_LEAVE));
    return print_setup(call, report, outcome.changed);
}
