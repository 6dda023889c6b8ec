#include "pam_module/fork_guard.h"

#include "agent/lib/paths.h"
#include "pam_module/service.h"

#include <pthread.h>
#include <security/pam_ext.h>
#include <syslog.h>
#include <unistd.h>

#define GUARD_DATA "paddock-guard"

static pam_handle_t *guarded;
static enum guard current;

_Noreturn void guard_exit(pam_handle_t *pamh, const char *reason)
{
    pam_syslog(pamh, LOG_WARNING, "ending the process: %s", reason);
    if (guard_get(pamh) != GUARD_REFUSED)
        service_tell(reason, pamh);
    _exit(PADDOCK_EXIT_REFUSED);
}

/* libpam gives a module's data to modules only, which tells their forks from the service's. */
static void before_fork(void)
{
    const void *data;

    if (guarded && pam_get_data(guarded, GUARD_DATA, &data) != PAM_SUCCESS)
        guard_exit(guarded, "the service went on without the sandbox; run \"paddock doctor\"");
}

static void release(pam_handle_t *pamh, void *data, int status)
{
    guarded = NULL;
}

bool guard_set(pam_handle_t *pamh, enum guard guard)
{
    static bool registered;

    if (guard == GUARD_NONE) {
        guarded = NULL;
        return true;
    }
    registered = registered || pthread_atfork(before_fork, NULL, NULL) == 0;
    if (!registered || pam_set_data(pamh, GUARD_DATA, &current, release) != PAM_SUCCESS)
        return false;
    guarded = pamh;
    current = guard;
    return true;
}

enum guard guard_get(const pam_handle_t *pamh)
{
    return guarded == pamh ? current : GUARD_NONE;
}
