/*
 * What the sandbox's seccomp filter forbids. This program runs at build time, and compiles each
 * variant into the table that filter.c includes. So root neither holds nor runs a compiler for it.
 */
#include "agent/lib/cleanup.h"
#include "agent/lib/file_calls.h"
#include "agent/root/base/filter.h"

#include <err.h>
#include <linux/filter.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* The kernel reads an int argument from the low half of its register, whatever the rest holds. */
#define INT_IS(argument, value) \
    { \
        (argument), SCMP_CMP_MASKED_EQ, 0xffffffff, (value) \
    }
#define HAS_BIT(argument, bit) \
    { \
        (argument), SCMP_CMP_MASKED_EQ, (bit), (bit) \
    }

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

enum when {
    ALWAYS,
    UNLESS_NESTING,
    IF_UNIX_BLOCKED,
};

static const struct rule {
    const char *call;
    enum when when;
    int error;                     /* EPERM if 0 */
    struct scmp_arg_cmp condition; /* none if its operator is 0 */
} rules[] = {
    {"unshare", UNLESS_NESTING, .condition = HAS_BIT(0, CLONE_NEWUSER)},
    {"clone", UNLESS_NESTING, .condition = HAS_BIT(CLONE_FLAGS_ARGUMENT, CLONE_NEWUSER)},
    /* Its flags are in memory, out of a filter's sight. On ENOSYS, C libraries use clone(). */
    {"clone3", UNLESS_NESTING, .error = ENOSYS},
    /*
     * A PAM service steps out to close its session, and a module may unmount there. Both need
     * CAP_SYS_ADMIN, which only a user namespace would give the account. Type 0 means any.
     */
    {"setns", UNLESS_NESTING, .condition = HAS_BIT(1, CLONE_NEWUSER)},
    {"setns", UNLESS_NESTING, .condition = INT_IS(1, 0)},
    {"mount", UNLESS_NESTING},
    {"umount", UNLESS_NESTING},
    {"pivot_root", UNLESS_NESTING},
    {"open_tree", UNLESS_NESTING},
    {"move_mount", UNLESS_NESTING},
    {"mount_setattr", UNLESS_NESTING},
    {"fsopen", UNLESS_NESTING},
    {"fsconfig", UNLESS_NESTING},
    {"fsmount", UNLESS_NESTING},
    {"fspick", UNLESS_NESTING},

    /* Ways round the namespaces: typing into a terminal, the hypervisor, keys kept by uid. */
    {"ioctl", ALWAYS, .condition = INT_IS(1, TIOCSTI)},
    {"ioctl", ALWAYS, .condition = INT_IS(1, TIOCLINUX)},
    {"socket", ALWAYS, .condition = INT_IS(0, AF_VSOCK)},
    {"socket", IF_UNIX_BLOCKED, .condition = INT_IS(0, AF_UNIX)},
    {"add_key"},
    {"request_key"},
    {"keyctl"},
    {"open_by_handle_at"},
    {"syslog"},

    /* io_uring's operations pass no filter. The rest is kernel surface that work does not need. */
    {"io_uring_setup"},
    {"io_uring_enter"},
    {"io_uring_register"},
    {"bpf"},
    {"perf_event_open"},
    {"userfaultfd"},
    {"kexec_load"},
    {"kexec_file_load"},
    {"init_module"},
    {"finit_module"},
    {"delete_module"},
};

/* A call through an ABI that the filter does not know, such as x32, kills the process. */
static const uint32_t compat_abis[] = {
#if defined(__x86_64__)
    SCMP_ARCH_X86,
#elif defined(__aarch64__)
    SCMP_ARCH_ARM,
#elif defined(__s390x__)
    SCMP_ARCH_S390,
#endif
    SCMP_ARCH_NATIVE};

static bool applies(const struct rule *rule, unsigned flags)
{
    if (rule->when == UNLESS_NESTING)
        return !(flags & FILTER_ALLOW_NESTING);
    return rule->when == ALWAYS || (flags & FILTER_BLOCK_UNIX);
}

static void releasep(scmp_filter_ctx *filter)
{
    seccomp_release(*filter);
}

static int compile(unsigned flags, int fd)
{
    CLEANUP(releasep) scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));
    int result;

    result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    /* On each load the kernel runs the program once for every call, so make it a binary tree. */
    if (result == 0)
        result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    for (size_t i = 0; result == 0 && compat_abis[i] != SCMP_ARCH_NATIVE; i++)
        result = seccomp_arch_add(filter, compat_abis[i]);
    for (const struct rule *rule = rules; result == 0 && rule < rules + COUNT(rules); rule++)
        if (applies(rule, flags))
            result =
                seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(rule->error ? rule->error : EPERM),
                                       seccomp_syscall_resolve_name(rule->call),
                                       rule->condition.op != 0, &rule->condition);
    if (result == 0 && (flags & FILTER_HOLD_EXEC) &&
        (result = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(execve), 0)) == 0)
        result = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(execveat), 0);
    for (size_t i = 0; result == 0 && (flags & FILTER_HOLD_FILES) && i < COUNT(file_calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_NOTIFY,
                                  seccomp_syscall_resolve_name(file_calls[i].name), 0);
    return result < 0 ? result : seccomp_export_bpf(filter, fd);
}

static void write_variant(unsigned flags, FILE *table)
{
    CLEANUP(fclosep) FILE *program = tmpfile();
    int result = program ? compile(flags, fileno(program)) : -errno;
    struct sock_filter step;
    size_t count = 0;

    if (result < 0 || !program)
        errx(EXIT_FAILURE, "cannot compile the filter: %s", strerror(-result));
    rewind(program);
    fputs("{(const struct sock_filter[]){\n", table);
    for (; fread(&step, sizeof(step), 1, program) == 1; count++)
        fprintf(table, "    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    fprintf(table, "}, %zu},\n", count);
}

int main(int argc, char **argv)
{
    FILE *table = argc == 2 ? fopen(argv[1], "we") : NULL;

    if (!table)
        errx(EXIT_FAILURE, "name a file that can be written");
    /* The kernel that builds need not be the one that runs. Level 6 is Linux 5.7. */
    if (seccomp_api_set(6) < 0)
        errx(EXIT_FAILURE, "libseccomp is too old");
    for (unsigned flags = 0; flags < FILTER_VARIANTS; flags++)
        write_variant(flags, table);
    return fclose(table) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
