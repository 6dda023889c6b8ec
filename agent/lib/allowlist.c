#include "agent/lib/allowlist.h"

#include <errno.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CALLS_MAX 32
#define LOAD(field) \
    ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field)))
#define IF_EQUAL(value, skip, else_skip) \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip, else_skip))
#define RETURN(action) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action))

/* The linker's name for the program's own header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

int allowlist_load(const int *calls, size_t count)
{
    /* This is how <linux/audit.h> makes the number of an ABI. */
    unsigned abi = own_header.e_machine |
                   (own_header.e_ident[EI_CLASS] == ELFCLASS64 ? __AUDIT_ARCH_64BIT : 0) |
                   (own_header.e_ident[EI_DATA] == ELFDATA2LSB ? __AUDIT_ARCH_LE : 0);
    struct sock_filter code[CALLS_MAX + 6] = {LOAD(arch), IF_EQUAL(abi, 0, count + 2), LOAD(nr),
                                              IF_EQUAL(SYS_exit_group, count + 1, 0)};
    struct sock_fprog program = {4, code};

    if (count > CALLS_MAX)
        return -E2BIG;
    for (size_t i = 0; i < count; i++)
        code[program.len++] = IF_EQUAL(calls[i], count - i, 0);
    code[program.len++] = RETURN(SECCOMP_RET_ERRNO | ENOSYS);
    code[program.len++] = RETURN(SECCOMP_RET_ALLOW);
    /* SPEC_ALLOW: before Linux 5.16 a filter would also switch on costly speculation barriers. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) < 0)
        return -errno;
    return 0;
}
