#include "agent/cli/reader_user.h"

#include "agent/lib/paths.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool reader_user_become(unsigned more)
{
    const struct passwd *user = getpwnam(PADDOCK_EGRESS_USER);
    uid_t uid = user ? user->pw_uid : 0;
    const unsigned reads = 1U << CAP_DAC_READ_SEARCH;
    struct __user_cap_data_struct sets[2] = {{reads | more, reads | more, reads}};

    return uid != 0 && prctl(PR_SET_KEEPCAPS, 1) == 0 && setgroups(0, NULL) == 0 &&
           setresgid(uid, uid, uid) == 0 && setresuid(uid, uid, uid) == 0 &&
           syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3},
                   sets) == 0 &&
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0) == 0 &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}
