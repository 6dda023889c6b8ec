#include "agent/root/task/life.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/task/store.h"

int task_admit(struct broker *broker, char **error)
{
    off_t limit = (off_t)wire_get_bits(&broker->policy.terms, POLICY_DISK);
    const char *name = broker->task->name;
    struct stat disk;

    if (!task_has(broker, name, TASK_BEGAN, NULL))
        return text_fail(error, -ENOENT, "the task has just been applied or discarded");
    if (broker->task->applier || task_has(broker, name, TASK_CUT_OFF, NULL))
        return text_fail(error, -EBUSY, "the task is being applied; see \"paddock task list\"");
    if (limit > 0 && (!task_has(broker, name, TASK_DISK, &disk) || disk.st_size > limit))
        return text_fail(error, -EDQUOT,
                         "the task is older than this limits.disk; apply or discard it");
    return 0;
}

int task_record(const struct broker *broker, const struct connection *caller, const char *action,
                const char *count)
{
    CLEANUP(freep) char *person = caller ? account_person(caller->origin) : NULL;

    return audit_record(AUDIT_TASK,
                        AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"ACTION", action},
                                     {"LOGIN_USER", person}, {"COUNT", count}),
                        "%s: task %s: %s", identity_name(broker), broker->task->name, action);
}

void task_note_start(const struct connection *caller)
{
    if (mknodat(caller->broker->state, TASK_RUNNING, S_IFREG, 0) == 0)
        task_record(caller->broker, caller, "start", NULL);
}

bool task_look(struct broker *broker, const struct connection *caller)
{
    if (broker->sandbox && base_is_alive(broker->sandbox->base) &&
        (connection_any_confined(broker) || census_count(broker->sandbox->base) != 0))
        return true;
    if (unlinkat(broker->state, TASK_RUNNING, 0) < 0)
        return false;

    CLEANUP(freep) char *folder = task_path(broker, broker->task->name, "");

    utimensat(AT_FDCWD, folder, NULL, 0);
    unlinkat(broker->state, TASK_DEADLINE, 0);
    task_record(broker, caller, "end", NULL);
    return false;
}
