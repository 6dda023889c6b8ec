#include "agent/cli/url.h"

#include "agent/lib/text.h"
#include "managed/domain.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

static char *format(bool is_secure, const char *host, uint16_t port, const char *rest)
{
    char authority[DOMAIN_AUTHORITY_MAX];

    domain_authority_format(host, port == (is_secure ? HTTPS_PORT : HTTP_PORT) ? 0 : port,
                            authority);
    return text_format("%s://%s%s%s", is_secure ? "https" : "http", authority,
                       *rest == '/' ? "" : "/", rest);
}

/* Gives what follows the authority, or NULL. */
static const char *parse(const char *url, struct domain_host *host, uint16_t *port)
{
    bool is_secure = starts_with(url, "https://");
    CLEANUP(freep) char *authority = NULL;

    if (!is_secure && !starts_with(url, "http://"))
        return NULL;
    url += strlen(is_secure ? "https://" : "http://");
    authority = must(strndup(url, strcspn(url, "/? ")));
    if (domain_authority_parse(authority, host, port) < 0)
        return NULL;
    *port = *port ? *port : is_secure ? HTTPS_PORT : HTTP_PORT;
    return url + strlen(authority);
}

char *url_from_record(const char *host, uint16_t port, const char *path)
{
    return format(port != HTTP_PORT, host, port, path);
}

char *url_normalize(const char *url)
{
    struct domain_host host;
    uint16_t port;
    const char *rest = parse(url, &host, &port);

    return rest ? format(starts_with(url, "https://"), host.name, port, rest) : NULL;
}

char *url_authority(const char *url, const char **rest)
{
    char authority[DOMAIN_AUTHORITY_MAX];
    struct domain_host host;
    uint16_t port;

    *rest = parse(url, &host, &port);
    return *rest ? copy_text(domain_authority_format(host.name, port, authority)) : NULL;
}
