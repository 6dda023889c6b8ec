#include "pam_module/service.h"

#include "agent/lib/cleanup.h"

#include <security/pam_ext.h>

static const struct {
    const char *name;
    unsigned traits;
} services[] = {
    {"sshd", SERVICE_FROM_HOME | SERVICE_PUNISHES_REFUSALS | SERVICE_READS_CONTEXT |
                 SERVICE_TELLS_ON_STDOUT},
    {"login", SERVICE_FROM_HOME | SERVICE_OWNS_TERMINAL},
    {"remote", SERVICE_FROM_HOME | SERVICE_OWNS_TERMINAL},
    {"su", SERVICE_HAS_CALLER | SERVICE_KEEPS_ENVIRONMENT},
    {"su-l", SERVICE_HAS_CALLER | SERVICE_FROM_HOME},
    {"runuser", SERVICE_HAS_CALLER | SERVICE_KEEPS_ENVIRONMENT},
    {"runuser-l", SERVICE_HAS_CALLER | SERVICE_FROM_HOME},
    {"sudo", SERVICE_HAS_CALLER | SERVICE_MAKES_TERMINAL | SERVICE_IGNORES_ERRORS},
    {"sudo-i",
     SERVICE_HAS_CALLER | SERVICE_MAKES_TERMINAL | SERVICE_IGNORES_ERRORS | SERVICE_FROM_HOME},
    {"cron", SERVICE_FROM_HOME | SERVICE_UNATTENDED},
    {"crond", SERVICE_FROM_HOME | SERVICE_UNATTENDED},
    {"atd", SERVICE_FROM_HOME | SERVICE_UNATTENDED | SERVICE_RUNS_JOB_FILE},
};

const char *service_item(pam_handle_t *pamh, int type)
{
    const void *value = NULL;

    return pam_get_item(pamh, type, &value) == PAM_SUCCESS ? value : NULL;
}

unsigned service_traits(pam_handle_t *pamh)
{
    const char *name = service_item(pamh, PAM_SERVICE);

    for (size_t i = 0; name && i < COUNT(services); i++)
        if (streq(name, services[i].name))
            return services[i].traits;
    return 0;
}

/* sudo would write to the terminal, where a script that keeps stderr does not find it. */
void service_tell(const char *text, void *pamh)
{
    if (service_traits(pamh) & SERVICE_HAS_CALLER)
        dprintf(STDERR_FILENO, "paddock: %s\n", text);
    else if (!(service_traits(pamh) & SERVICE_UNATTENDED))
        pam_error(pamh, "paddock: %s", text);
}
