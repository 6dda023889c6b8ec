#include "pam_module/hold.h"

#include "agent/lib/paths.h"

#include <pthread.h>
#include <security/pam_ext.h>
#include <syslog.h>
#include <unistd.h>

#define HOLD_DATA "paddock-hold"

static pam_handle_t *holder;
static enum hold current;

_Noreturn void hold_exit(pam_handle_t *pamh, const char *reason)
{
    pam_syslog(pamh, LOG_WARNING, "ending the process: %s", reason);
    _exit(PADDOCK_EXIT_REFUSED);
}

/* libpam gives a module's data to modules only, which tells their forks from the service's. */
static void before_fork(void)
{
    const void *data;

    if (holder && pam_get_data(holder, HOLD_DATA, &data) != PAM_SUCCESS)
        hold_exit(holder, "the service went on without the sandbox; run \"paddock doctor\"");
}

static void release(pam_handle_t *pamh, void *data, int status)
{
    holder = NULL;
}

bool hold_set(pam_handle_t *pamh, enum hold hold)
{
    static bool registered;

    if (hold == HOLD_NONE) {
        holder = NULL;
        return true;
    }
    registered = registered || pthread_atfork(before_fork, NULL, NULL) == 0;
    if (!registered || pam_set_data(pamh, HOLD_DATA, &current, release) != PAM_SUCCESS)
        return false;
    holder = pamh;
    current = hold;
    return true;
}

enum hold hold_get(const pam_handle_t *pamh)
{
    return holder == pamh ? current : HOLD_NONE;
}
