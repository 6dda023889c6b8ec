#include "agent/cli/incident/freezer.h"

#include "agent/cli/ask.h"
#include "agent/cli/incident/processes.h"
#include "agent/lib/cgroup.h"
#include "agent/lib/path.h"
#include "agent/lib/process.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/base/base.h"

#include <ftw.h>
#include <sched.h>
#include <sys/syscall.h>

#define GROUP_FORMAT "paddock-frozen-%u"
#define ROUNDS_MAX 50
#define NOBODY 65534

struct pause {
    struct processes processes;
    char group[32];
    json_t *seen; /* by id: whether it was stopped already */
    size_t n_new;
    int error;
};

static int move_to_frozen(const struct pause *pause, pid_t pid)
{
    CLEANUP(freep) char *own = cgroup_of(pid), *frozen = NULL;
    int result;

    if (!own)
        return kill(pid, 0) < 0 ? -ESRCH : -EOPNOTSUPP;
    frozen = streq(basename(own), pause->group) ? take_ptr(&own) : path_join(own, pause->group);
    if (mkdir(frozen, 0755) < 0 && errno != EEXIST)
        return kill(pid, 0) < 0 ? -ESRCH : -errno;
    return (result = cgroup_write(frozen, "cgroup.freeze", "1")) < 0 ? result
                                                                     : cgroup_move(frozen, pid);
}

static void pause_one(int directory, pid_t pid, bool is_inside, void *data)
{
    CLEANUP(freep) char *id = text_format("%d", pid);
    struct pause *pause = data;
    char status[256] = "";
    int result;

    if (json_object_get(pause->seen, id))
        return;
    process_read(directory, "status", status, sizeof(status));
    json_object_set_new(pause->seen, id, json_boolean(strstr(status, "\nState:\tT")));
    pause->n_new++;
    if ((result = move_to_frozen(pause, pid)) < 0 && result != -ESRCH &&
        !strstr(status, "\nState:\tZ"))
        pause->error = result;
}

static int pause_all(struct pause *pause)
{
    for (int round = 0; round < ROUNDS_MAX; round++) {
        int result;

        pause->n_new = 0;
        if ((result = processes_visit(&pause->processes, pause_one, pause)) < 0 ||
            pause->n_new == 0)
            return result < 0 ? result : pause->error;
    }
    return -EAGAIN;
}

static int signal_all(void *unused)
{
    return kill(-1, SIGSTOP) < 0 && errno != ESRCH;
}

/* With another real uid, it is not among those that it stops. */
static int stop_in_sandbox(void *data)
{
    const struct processes *processes = data;
    CLEANUP(freep) char *path = text_format("/proc/%d/ns/pid", processes->init);
    CLEANUP(closep) int namespace = open(path, O_RDONLY | O_CLOEXEC);
    struct stat identity;

    if (fstat(namespace, &identity) < 0 || identity.st_ino != processes->pid_namespace ||
        setns(namespace, CLONE_NEWPID) < 0)
        return 1;
    return spawn_wait(spawn(
        &(struct spawn){.user = &(struct spawn_user){processes->uid, NOBODY, .real_uid = NOBODY},
                        .call = signal_all}));
}

static void let_go_on(int directory, pid_t pid, bool is_inside, void *stopped_before)
{
    CLEANUP(freep) char *id = text_format("%d", pid);

    if (is_inside && !json_is_true(json_object_get(stopped_before, id)))
        syscall(SYS_pidfd_send_signal, directory, SIGCONT, NULL, 0);
}

/*
 * A process that keeps forking and ending outruns a scan, but not a signal to all. On those that
 * are frozen by then the signal stays pending until SIGCONT takes it back, so no parent sees a
 * stop.
 */
static int pause_sandbox(uid_t uid, const char *task)
{
    json_auto_t *seen = json_object(), *stopped_before = NULL;
    struct pause pause = {processes_open(uid, task), .seen = seen};
    int result;

    snprintf(pause.group, sizeof(pause.group), GROUP_FORMAT, uid);
    result = pause_all(&pause);
    if (pause.processes.init > 0 && pause.error == 0) {
        stopped_before = json_copy(seen);
        result = spawn_wait(
                     spawn(&(struct spawn){.call = stop_in_sandbox, .data = &pause.processes})) != 0
                     ? -ECHILD
                     : pause_all(&pause);
        processes_visit(&pause.processes, let_go_on, stopped_before);
    }
    return result < 0 ? result : (int)json_object_size(seen);
}

/* A failure in one sandbox does not leave the others running. */
int freezer_pause(uid_t uid)
{
    CLEANUP(list_clear) struct list tasks = {0};
    int total = pause_sandbox(uid, NULL);

    cli_list_live_tasks(uid, BASE_LOCK_FILE, &tasks);
    for (size_t i = 0; i < tasks.count; i++) {
        int count = pause_sandbox(uid, tasks.items[i]);

        total = total < 0 ? total : count < 0 ? count : total + count;
    }
    return total;
}

/* nftw() passes nothing on. */
static struct {
    char group[32];
    int count;
} resumption;

static int empty_group(const char *group)
{
    CLEANUP(freep) char *parent = path_parent(group), *list = path_join(group, "cgroup.procs");
    CLEANUP(fclosep) FILE *file = fopen(list, "re");
    char line[32];
    int count = 0;

    while (file && fgets(line, sizeof(line), file))
        count += cgroup_move(parent, (pid_t)strtol(line, NULL, 10)) == 0;
    return count;
}

/* They move while they are frozen and cannot fork, and run again even if they cannot move. */
static int resume_group(const char *path, const struct stat *entry, int type, struct FTW *walk)
{
    int result;

    if (type != FTW_DP || !streq(path + walk->base, resumption.group))
        return 0;
    resumption.count += empty_group(path);
    if ((result = cgroup_write(path, "cgroup.freeze", "0")) < 0)
        return result == -ENOENT ? 0 : -result;
    for (int round = 0; round < ROUNDS_MAX && rmdir(path) < 0 && errno == EBUSY; round++)
        resumption.count += empty_group(path);
    return 0;
}

int freezer_resume(uid_t uid)
{
    int result = -1;

    snprintf(resumption.group, sizeof(resumption.group), GROUP_FORMAT, uid);
    if (access(cgroup_root(), F_OK) < 0)
        return 0;
    /* A unit may end, and take its group along, during the walk. */
    for (int round = 0; round < ROUNDS_MAX && result < 0; round++)
        result = nftw(cgroup_root(), resume_group, 16, FTW_PHYS | FTW_DEPTH);
    return result < 0 ? -errno : result > 0 ? -result : resumption.count;
}
