/* What the three helpers can do to a file, a folder and a process of root's that the test makes. */
#include "agent/inspect/confinement.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define SKIPPED 77
#define NOT_CONFINED 255

enum role {
    ROOT,
    INSPECTOR,
    FILE_READER,
    WATCHER,
};

static const struct spawn_user user = {60001, 60001};
static char folder[] = "/tmp/paddock-confinement-XXXXXX";
static char file[64], other[64], memory[32], word[] = "word";
static pid_t process;

static long read_file(void)
{
    return open(file, O_RDONLY);
}

static long read_memory(void)
{
    struct iovec both = {word, sizeof(word)};

    return process_vm_readv(process, &both, 1, &both, 1, 0);
}

static long write_file(void)
{
    return open(file, O_WRONLY);
}

static long write_file_by_openat2(void)
{
    struct open_how how = {.flags = O_WRONLY};

    return syscall(SYS_openat2, AT_FDCWD, file, &how, sizeof(how));
}

static long empty_file(void)
{
    return open(file, O_RDONLY | O_TRUNC);
}

static long make_file(void)
{
    return open(other, O_RDONLY | O_CREAT, 0600);
}

static long remove_file(void)
{
    return unlink(other);
}

static long change_mode(void)
{
    return chmod(file, 0644);
}

static long write_memory(void)
{
    struct iovec both = {word, sizeof(word)};

    return process_vm_writev(process, &both, 1, &both, 1, 0);
}

static long write_memory_by_openat2(void)
{
    struct open_how how = {.flags = O_RDWR};

    return syscall(SYS_openat2, AT_FDCWD, memory, &how, sizeof(how));
}

static long signal_process(void)
{
    return kill(process, 0);
}

static long make_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0);
}

static long become_root(void)
{
    return syscall(SYS_setuid, 0);
}

/* EBADF is the kernel's answer, so the filter has let the request through. */
static long hand_over_descriptor(void)
{
    return ioctl(-1, SECCOMP_IOCTL_NOTIF_ADDFD, NULL) < 0 && errno == EBADF ? 0 : -1;
}

struct attempt {
    enum role role;
    long (*action)(void);
};

static int run_attempt(void *data)
{
    const struct attempt *attempt = data;

    if ((attempt->role == INSPECTOR && confinement_enter_inspector() < 0) ||
        (attempt->role == FILE_READER && confinement_enter_file_reader() < 0) ||
        (attempt->role == WATCHER && confinement_enter_watcher() < 0))
        return NOT_CONFINED;
    return attempt->action() < 0;
}

static bool can(enum role role, long (*action)(void))
{
    int status = spawn_wait(spawn(&(struct spawn){
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO),
        .user = role == ROOT ? NULL : &user,
        .call = run_attempt,
        .data = &(struct attempt){role, action},
    }));

    CU_ASSERT(status == 0 || status == 1);
    return status == 0;
}

static int idle(void *data)
{
    return pause();
}

static void set_up(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    if (geteuid() != 0 || syscall(SYS_capget, &header, sets) < 0 ||
        !(sets[0].effective & 1U << CAP_SYS_PTRACE))
        _exit(SKIPPED);
    CU_ASSERT_FATAL(mkdtemp(folder) && chmod(folder, 0755) == 0);
    snprintf(file, sizeof(file), "%s/file", folder);
    snprintf(other, sizeof(other), "%s/other", folder);
    CU_ASSERT(close(creat(file, 0644)) == 0 && chmod(file, 0644) == 0);
    process = spawn(&(struct spawn){.call = idle, .death_signal = SIGKILL});
    CU_ASSERT_FATAL(process > 0);
    snprintf(memory, sizeof(memory), "/proc/%d/mem", process);
}

static void the_helpers_read_and_change_nothing(void)
{
    static long (*const forbidden[])(void) = {
        write_file,     write_file_by_openat2, empty_file,   make_file,
        remove_file,    change_mode,           write_memory, write_memory_by_openat2,
        signal_process, read_memory,           become_root,  hand_over_descriptor,
    };

    set_up();
    for (size_t i = 0; i < COUNT(forbidden); i++)
        CU_ASSERT(!can(INSPECTOR, forbidden[i]) && !can(FILE_READER, forbidden[i]) &&
                  !can(WATCHER, forbidden[i]) && can(ROOT, forbidden[i]));
    CU_ASSERT(!can(INSPECTOR, make_socket) && !can(FILE_READER, make_socket) &&
              can(WATCHER, make_socket));
    for (enum role role = INSPECTOR; role <= WATCHER; role++) {
        CU_ASSERT(chmod(file, 0644) == 0 && can(role, read_file));
        CU_ASSERT(chmod(file, 0600) == 0 && !can(role, read_file));
        CU_ASSERT(chmod(file, 0666) == 0 && !can(role, write_file) && !can(role, empty_file));
    }
    CU_ASSERT(!can(FILE_READER, write_file_by_openat2) && !can(WATCHER, write_file_by_openat2));
    spawn_kill(process);
    CU_ASSERT(unlink(file) == 0 && rmdir(folder) == 0);
}

CU_TestInfo unit_tests[] = {
    {"the helpers read, and change nothing", the_helpers_read_and_change_nothing},
    CU_TEST_INFO_NULL,
};
