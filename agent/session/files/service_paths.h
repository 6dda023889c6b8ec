/* The host's files that root's half of a login needs, whatever the rules. Header only. */
#pragma once

#include "agent/lib/paths.h"

#define SSSD_LOOKUPS SSSD_SOCKET_DIR "/nss"
/* Where pam_sss reports the end of a session. */
#define SSSD_PRIVATE SSSD_SOCKET_DIR "/private"

/* Root writes to these. Their modes keep the account out, and one whose mode does not is left out.
 */
static const char *const records[] = {
    "/var/log/wtmp",           "/var/log/lastlog", "/var/spool/cron/atjobs",
    "/var/spool/cron/atspool", "/var/spool/at",
};

/* SQLite makes a journal beside its file, so root needs the whole folder. */
static const char *const databases[] = {"/var/log/wtmp.db", "/var/lib/wtmpdb/wtmp.db"};

/* Not nscd's, which would look host names up outside. The C library does without it. */
static const char *const directory_sockets[] = {SSSD_LOOKUPS, "/run/nslcd/socket",
                                                "/run/samba/winbindd/pipe"};
