/* The services that can join a sandbox. They fork once per session; any other might live on. */
#pragma once

#include <security/pam_modules.h>

enum service_trait {
    SERVICE_FROM_HOME = 1 << 0,         /* its sessions start in the home directory */
    SERVICE_KEEPS_ENVIRONMENT = 1 << 1, /* and with its own environment, masked credentials too */
    SERVICE_HAS_CALLER = 1 << 2,        /* it passes on its caller's descriptors and terminal */
    SERVICE_OWNS_TERMINAL = 1 << 3,     /* it makes its terminal the account's */
    SERVICE_MAKES_TERMINAL = 1 << 4,    /* it may have made one for the account already */
    SERVICE_IGNORES_ERRORS = 1 << 5,    /* it carries on if another module's error comes first */
    SERVICE_PUNISHES_REFUSALS = 1 << 6, /* a refused account counts against the client's address */
    SERVICE_UNATTENDED = 1 << 7,        /* nobody waits for it, and nobody would try again */
    SERVICE_RUNS_JOB_FILE = 1 << 8,     /* it ignores PAM's environment, and works in its spool */
    SERVICE_READS_CONTEXT = 1 << 9,     /* it needs its SELinux context to label a terminal */
    SERVICE_TELLS_ON_STDOUT = 1 << 10,  /* that is where a session hook's messages would go */
};

/* A text item of the transaction, or NULL. */
const char *service_item(pam_handle_t *pamh, int type);

/* A set of service_trait, which is 0 for a service that cannot join. */
unsigned service_traits(pam_handle_t *pamh);

/* Gives the service's user a line, also under PAM_SILENT, which sudo sets. Fits call_notice_fn. */
void service_tell(const char *text, void *pamh);
