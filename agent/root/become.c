/* The start of each helper of agent/lib/module.h. MODULE_NAME says which. */
#include "agent/lib/cleanup.h"
#include "agent/lib/module.h"
#include "agent/lib/process.h"

#include <dlfcn.h>
#include <err.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

/* The account can neither signal nor trace such a process, and usermod does not find it busy. */
static bool become(uid_t user, uid_t uid, gid_t gid)
{
    if (user == 0 || uid == 0 || prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(user, user, user) < 0 || process_limit_capabilities(1U << CAP_SETUID) < 0)
        return false;
    /* This reports no error, only the id that was in force. */
    setfsuid(uid);
    return (uid_t)setfsuid(uid) == uid && process_limit_capabilities(0) == 0;
}

int main(int argc, char **argv)
{
    __typeof__(module_main) *run;
    void *module;

    if (argc < MODULE_OWN_ARGUMENTS)
        errx(2, "this program is started by paddockd");
    if (!streq(argv[MODULE_VERSION], MODULE_RELEASE))
        errx(2, "paddockd is of another release; restart it");
    if (!become(strtoul(argv[MODULE_USER], NULL, 10), strtoul(argv[MODULE_UID], NULL, 10),
                strtoul(argv[MODULE_GID], NULL, 10)))
        err(EXIT_FAILURE, "cannot give up root");
    module = dlopen(PADDOCK_LIBEXEC_DIR "/" MODULE_NAME ".so", RTLD_NOW);
    if (!module || !(run = dlsym(module, "module_main")))
        errx(EXIT_FAILURE, "%s", dlerror());
    return run(argc, argv);
}
