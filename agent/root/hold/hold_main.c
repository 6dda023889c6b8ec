/*
 * paddock-hold: the holder of one account's paddock-inspect. That reads most callers by itself, and
 * asks here about those that the kernel closes to it: under Yama, in a user namespace of their own,
 * or not dumpable.
 */
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/lib/task_protocol.h"
#include "agent/root/hold/verbs.h"

#include <err.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define DESCRIPTORS_MAX 100000 /* that one search looks at */

static uid_t account;
static ino_t sandbox; /* its PID namespace */

static ino_t pid_namespace(int process)
{
    struct stat status;

    return fstatat(process, "ns/pid", &status, 0) == 0 ? status.st_ino : 0;
}

/*
 * A service forks inside before it gives up root. Outside, root's programs take the account's
 * effective uid for a while, so the other two must be its too.
 */
static bool is_ours(int process)
{
    char status[512], uids[48];
    struct stat folder;

    if (sandbox != 0 && pid_namespace(process) == sandbox)
        return true;
    snprintf(uids, sizeof(uids), "\nUid:\t%u\t%u\t%u\t", account, account, account);
    return fstat(process, &folder) == 0 && folder.st_uid == account &&
           process_read(process, "status", status, sizeof(status)) > 0 && strstr(status, uids);
}

static int open_ours(const struct wire_message *request)
{
    CLEANUP(closep) int process = verbs_open_process(request);

    return process < 0 ? process : is_ours(process) ? take_fd(&process) : -EPERM;
}

/* The second look is for a process that has started a setuid program since the first. */
static int serve_open(const struct wire_message *request, struct wire_message *answer)
{
    static const char *const harmless[] = {"status", "ns/mnt", "ns/pid", "ns/uts"};
    static const char *const places[] = {"cwd", "exe", "root"};
    CLEANUP(closep) int process = verbs_open_process(request);

    for (size_t i = 0; process >= 0 && i < COUNT(harmless); i++)
        verbs_lend(answer, process, harmless[i], O_RDONLY);
    if (!is_ours(process))
        return process < 0 ? process : 0;
    for (size_t i = 0; i < COUNT(places); i++)
        verbs_lend(answer, process, places[i], O_PATH);
    verbs_lend(answer, process, "mem", O_RDONLY);
    return is_ours(process) ? 0 : -EPERM;
}

/* A process that is not dumpable has asked that its descriptors stay its own. */
static int serve_descriptor(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closep) int process = open_ours(request);
    char name[32], target[PATH_MAX] = "";
    struct stat folder;

    snprintf(name, sizeof(name), "fd/%d", wire_number(wire_get(request, HOLD_NUMBER)));
    if (fstatat(process, "fd", &folder, 0) < 0 || folder.st_uid != account ||
        readlinkat(process, name, target, sizeof(target) - 1) < 0)
        return -EPERM;
    wire_add(answer, HOLD_NAME, target);
    return 0;
}

static int serve_store(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closep) int process = open_ours(request);
    struct stat store;

    if (fstatat(process, "root" SANDBOX_STORE_DIR, &store, AT_SYMLINK_NOFOLLOW) < 0)
        return -ENOENT;
    wire_add_bits(answer, HOLD_NUMBER, store.st_dev);
    return 0;
}

static int serve_is_fresh(const struct wire_message *request, struct wire_message *answer)
{
    return process_is_fresh_from_service(wire_number(wire_get(request, HOLD_PROCESS))) ? 0 : -ESRCH;
}

static bool has_socket(pid_t pid, const char *name, unsigned *budget)
{
    CLEANUP(closep) int process = process_open(pid);
    CLEANUP(closedirp) DIR *fds = NULL;
    const struct dirent *entry;
    char link[32];

    if (is_ours(process))
        fds = fdopendir(openat(process, "fd", O_RDONLY | O_CLOEXEC));
    for (; fds && *budget > 0 && (entry = readdir(fds)); --*budget) {
        ssize_t length = readlinkat(dirfd(fds), entry->d_name, link, sizeof(link));

        if (length == (ssize_t)strlen(name) && memcmp(link, name, length) == 0)
            return true;
    }
    return false;
}

/* Gives the youngest if several have it. Most often it is the one that had the last. */
static int serve_socket(const struct wire_message *request, struct wire_message *answer)
{
    static pid_t found;
    CLEANUP(closedirp) DIR *all = NULL;
    unsigned budget = DESCRIPTORS_MAX;
    const struct dirent *entry;
    char name[32];

    snprintf(name, sizeof(name), "socket:[%ju]", (uintmax_t)wire_get_bits(request, HOLD_NUMBER));
    if (!has_socket(found, name, &budget))
        for (found = 0, all = opendir("/proc"); all && (entry = readdir(all));)
            if (has_socket(wire_number(entry->d_name), name, &budget))
                found = wire_number(entry->d_name);
    wire_add_number(answer, HOLD_PROCESS, found);
    return found > 0 ? 0 : -ESRCH;
}

/* The daemon takes a connection of root's for any request, so its one request is made here. */
static int serve_call(const struct wire_message *request, struct wire_message *answer)
{
    struct sockaddr_un address = {AF_UNIX, PADDOCK_SOCKET};
    CLEANUP(wire_clear) struct wire_message call = WIRE_MESSAGE(WIRE_CALL);
    CLEANUP(closep) int process = open_ours(request);
    CLEANUP(closep) int broker = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (process < 0)
        return process;
    if (getenv(TASK_VARIABLE))
        snprintf(address.sun_path, sizeof(address.sun_path),
                 TASK_STATE_FORMAT TASK_RUN_FOLDER "/%s", account, getenv(TASK_VARIABLE),
                 basename(PADDOCK_SOCKET));
    if (connect(broker, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    call.header.account = account;
    wire_add(&call, WIRE_NUMBER, wire_get(request, HOLD_PROCESS));
    wire_copy(&call, request, WIRE_ARGUMENT);
    wire_add_fd(answer, broker);
    return wire_send(broker, &call);
}

/* For the thread that takes held calls. Some containers refuse this, which makes EINTR likelier. */
static int raise_priority(void *unused)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    return 0;
}

int main(int argc, char **argv)
{
    static const struct verb verbs[] = {
        {HOLD_OPEN, serve_open},
        {HOLD_DESCRIPTOR, serve_descriptor},
        {HOLD_STORE, serve_store},
        {HOLD_IS_FRESH, serve_is_fresh},
        {HOLD_SOCKET, serve_socket},
        {HOLD_CALL, serve_call},
        {0},
    };
    static const struct confine_rule rules[] = {
        CONFINE_READS_AND_SENDS,
        {"socket", {{0, SCMP_CMP_EQ, AF_UNIX}}},
        {"connect"},
        CONFINE_FCNTL(F_GETFL),
        CONFINE_FCNTL(F_SETFD),
        {"wait4"},
        {0},
    };

    if (argc != RECORDER_ARGUMENTS)
        errx(2, "this program is started by paddockd");
    account = strtoul(argv[MODULE_UID], NULL, 10);
    sandbox = pid_namespace(process_open(wire_number(argv[RECORDER_BASE_PID])));
    argv[0] = (char *)"paddock-inspect";
    verbs_serve(&(struct holder){verbs, 1U << CAP_SYS_PTRACE | 1U << CAP_DAC_READ_SEARCH, rules},
                (struct spawn){
                    .program = PADDOCK_LIBEXEC_DIR "/paddock-inspect",
                    .argv = (const char *const *)argv,
                    SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, RECORDER_SOCKET_FD,
                              RECORDER_BASE_FD, RECORDER_AUDIT_FD),
                    .call = raise_priority,
                });
}
