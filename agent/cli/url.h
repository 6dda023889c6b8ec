/* URLs in the one spelling that `why request` and an approval have in common. Pure. */
#pragma once

#include <stdint.h>

/* A record has no scheme, so the port stands for one. The caller frees the text. */
char *url_from_record(const char *host, uint16_t port, const char *path);

/* With the host in its usual form and no default port, or NULL. The caller frees it. */
char *url_normalize(const char *url);

/* Gives HOST:PORT, which the caller frees, or NULL. *rest is what follows that in the URL. */
char *url_authority(const char *url, const char **rest);
