#include "agent/cli/late.h"

#include "agent/lib/paths.h"

#include <dlfcn.h>

static int run(const char *name, const struct cli_call *call, int failure)
{
    void *module = dlopen(PADDOCK_LIBEXEC_DIR "/paddock-verbs.so", RTLD_NOW);
    __typeof__(cli_run) *verb = module ? dlsym(module, name) : NULL;

    if (verb)
        return verb(call);
    cli_fail("%s; reinstall Paddock", dlerror());
    return failure;
}

int cli_run_late(const struct cli_call *call)
{
    return run("cli_run", call, PADDOCK_EXIT_REFUSED);
}

int cli_doctor_late(const struct cli_call *call)
{
    return run("cli_doctor", call, CLI_EXIT_FINDING);
}
