/* Whether fanotify can report on each place that an account writes, tried as the broker does it. */
#include "agent/cli/doctor/doctor.h"
#include "agent/lib/path.h"
#include "agent/root/hold/file_group.h"
#include "agent/session/files/plan.h"

#include <fcntl.h>

#define FIX \
    "keep the folder on ext4, XFS, btrfs or tmpfs; or do without the records, by auditFiles = " \
    "false"

struct check {
    json_t *report;
    const char *account;
    int group;
    struct mount_table mounts;
    struct list tried;
};

static void check_done(struct check *check)
{
    closep(&check->group);
    mount_table_clear(&check->mounts);
    list_clear(&check->tried);
}

/* Opens only folders, since opening a device can set it off. A file is judged by its folder. */
static void try_place(struct check *check, const char *path)
{
    CLEANUP(freep) char *parent = path_parent(path);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result;

    if (fd < 0 && errno == ENOTDIR)
        fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || list_has(&check->tried, path))
        return;
    list_add(&check->tried, path);
    if ((result = file_group_add(check->group, fd, &check->mounts)) < 0)
        doctor_problem(check->report, "files", FIX,
                       "%s's changes in %s leave no record: fanotify cannot watch it: %s",
                       check->account, path, strerror(-result));
}

static void try_root(struct check *check, const char *pattern)
{
    CLEANUP(freep) char *spelt = path_from_pattern(pattern, path_literal_length(pattern));
    CLEANUP(freep) char *root = realpath(spelt, NULL);

    if (!root || path_own_folder(root))
        return;
    try_place(check, root);
    MOUNT_TABLE_EACH (entry, &check->mounts)
        if (path_is_within(entry->point, root) && !streq(entry->type, "autofs"))
            try_place(check, entry->point);
}

void doctor_check_file_records(json_t *report, const struct account *account,
                               const struct settings *settings)
{
    CLEANUP(check_done) struct check check = {report, account->identity.name, -1};
    CLEANUP(closep) int proc = open("/proc", O_PATH | O_CLOEXEC);
    CLEANUP(plan_unrefp) struct plan *plan = NULL;
    size_t before = json_array_size(report);
    int result;

    if (!settings_bool(settings, KEY_ENABLED) || !settings_bool(settings, KEY_AUDIT_EXEC) ||
        json_is_false(settings_json(settings, KEY_AUDIT_FILES)))
        return;
    if ((result = plan_new(&account->identity, settings, &plan)) < 0 ||
        (result = mount_table_read(proc, &check.mounts)) < 0 ||
        (result = check.group = file_group_open()) < 0) {
        doctor_problem(report, "files",
                       "run Paddock outside a container, on a kernel with fanotify; or do without "
                       "the records, by auditFiles = false",
                       "%s's changes leave no record: %s", check.account, strerror(-result));
        return;
    }
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->n_rules; rule++)
        if (rule->kind == RULE_WORKSPACE || rule->kind == RULE_WRITE)
            try_root(&check, rule->pattern);
    if (json_array_size(report) == before)
        doctor_ok(report, "files", "each writable root of %s can be watched", check.account);
}
