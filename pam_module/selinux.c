#include "pam_module/selinux.h"

#include <dlfcn.h>
#include <stddef.h>

/* If this fails, the service's own later call fails too, and the service ends the session. */
void selinux_remember_context(void)
{
    int (*is_enabled)(void) = dlsym(RTLD_DEFAULT, "is_selinux_enabled");
    int (*get)(char **) = dlsym(RTLD_DEFAULT, "getcon_raw");
    int (*set)(const char *) = dlsym(RTLD_DEFAULT, "setcon_raw");
    void (*release)(char *) = dlsym(RTLD_DEFAULT, "freecon");
    char *context = NULL;

    if (!is_enabled || !get || !set || !release || is_enabled() <= 0 || get(&context) < 0)
        return;
    set(context);
    release(context);
}
