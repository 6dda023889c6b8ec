#include "agent/cli/incident/processes.h"

#include "agent/inspect/strays.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"

#include <sys/stat.h>

struct processes processes_open(uid_t uid, const char *task)
{
    CLEANUP(freep)
    char *name = task ? text_format(TASK_STATE_FORMAT "/" BASE_LOCK_FILE, uid, task)
                      : text_format(PADDOCK_STATE_DIR "/%u/" BASE_LOCK_FILE, uid),
         *link = NULL;
    CLEANUP(closep) int lock = open(name, O_RDONLY | O_CLOEXEC);
    struct flock holder = {.l_type = F_WRLCK};
    struct processes found = {uid, .is_task = task};
    struct stat namespace;

    if (fcntl(lock, F_GETLK, &holder) < 0 || holder.l_type == F_UNLCK)
        return found;
    link = text_format("/proc/%d/ns/pid", holder.l_pid);
    if (stat(link, &namespace) == 0) {
        found.init = holder.l_pid;
        found.pid_namespace = namespace.st_ino;
    }
    return found;
}

int processes_visit(const struct processes *processes, processes_visit_fn *visit, void *data)
{
    const struct base base = {.pid_namespace = processes->pid_namespace};
    CLEANUP(closedirp) DIR *all = opendir("/proc");
    const struct dirent *entry;

    while (all && (entry = readdir(all))) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        CLEANUP(closep)
        int directory = pid > 0 ? openat(dirfd(all), entry->d_name, O_RDONLY | O_CLOEXEC) : -1;
        char status[1024];
        bool is_inside;

        if (process_read(directory, "status", status, sizeof(status)) < 0 ||
            process_field(status, "Uid", 10, 0) != processes->uid)
            continue;
        is_inside = census_includes(&base, directory);
        if (is_inside || (!processes->is_task && !strays_is_contained(directory, processes->uid)))
            visit(directory, pid, is_inside, data);
    }
    return all ? 0 : -errno;
}

struct account *processes_find_account(const struct cli_call *call)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *error = NULL;

    if (geteuid() != 0)
        cli_fail("only root may do this; use sudo");
    else if (account_find(call->operands[0], 0, &account, &error) < 0)
        cli_fail_escaped("%s", error);
    else if (!account->designated && !account_is_frozen(account->entry.pw_uid))
        cli_fail_escaped("%s is not a designated account", call->operands[0]);
    else
        return take_ptr(&account);
    return NULL;
}
