/* Apart from process.c, since only programs that give their privilege up need it. */
#include "agent/lib/process.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int process_limit_capabilities(unsigned kept)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    /* In a container, root may lack some of them. */
    if (syscall(SYS_capget, &header, sets) < 0)
        return -errno;
    kept &= sets[0].permitted;
    sets[0] = (struct __user_cap_data_struct){kept, kept};
    sets[1] = (struct __user_cap_data_struct){0};
    return syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ? -errno : 0;
}
