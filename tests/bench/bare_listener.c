/*
 * Usage: bare_listener PROGRAM [ARGUMENT...]
 *
 * The least that holding each execve can cost: reads the call's arguments, keeps nothing, and lets
 * it go on. It builds with a C compiler alone.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SET_FLAGS SECCOMP_IOW(4, __u64) /* Linux 6.6 */
#define SYNC_WAKE_UP 1UL
#define BLOCK 4096U

/* To the end of the page. */
static void peek(pid_t caller, uint64_t address, void *bytes)
{
    struct iovec here = {bytes, BLOCK - address % BLOCK};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec there = {(void *)(uintptr_t)address, here.iov_len};

    if (process_vm_readv(caller, &here, 1, &there, 1, 0) < 0)
        _exit(1);
}

static void on_end(int number)
{
    int status;

    _exit(wait(&status) < 0 || status != 0);
}

static _Noreturn void serve(int listener)
{
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
    for (;;) {
        struct seccomp_notif call = {0};
        uintptr_t words[BLOCK / sizeof(uintptr_t) + 1] = {0};
        char text[BLOCK];

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            continue;
        peek((pid_t)call.pid, call.data.args[0], text);
        peek((pid_t)call.pid, call.data.args[1], words);
        for (const uintptr_t *word = words; *word; word++)
            peek((pid_t)call.pid, *word, text);
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
}

int main(int argc, char **argv)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    int listener;
    pid_t child;

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                            &(struct sock_fprog){sizeof(code) / sizeof(*code), code});
    signal(SIGCHLD, on_end);
    if (argc < 2 || listener < 0 || (child = fork()) < 0)
        return 1;
    if (child > 0)
        serve(listener);
    execv(argv[1], argv + 1);
    return 1;
}
