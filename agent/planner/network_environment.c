/* What the sandbox is told about its network. */
#include "agent/lib/text.h"
#include "agent/root/network/control.h"
#include "agent/root/network/inside.h"
#include "managed/domain.h"

#include <limits.h>

#define QUOTE(number) #number
#define URL(scheme, port) scheme "://127.0.0.1:" QUOTE(port)
#define HTTP_PROXY URL("http", INSIDE_HTTP_PORT)
/* The rest of 127.0.0.0/8 stands for allowed names. Debian gives the machine 127.0.1.1. */
#define OWN_HOSTS \
    "localhost,127.0.0.1,::1,0.0.0.0,.localhost,ip6-localhost,ip6-loopback,127.0.1.1,127.0.0.0/9"

static bool read_own_name(char name[HOST_NAME_MAX + 1])
{
    struct domain_host host;

    return gethostname(name, HOST_NAME_MAX + 1) == 0 &&
           domain_host_parse(name, strlen(name), &host) == 0 && !host.is_address;
}

const char *const *egress_environment(void)
{
    static char upper[sizeof("NO_PROXY=,," OWN_HOSTS) + 2 * HOST_NAME_MAX], lower[sizeof(upper)];
    char name[HOST_NAME_MAX + 1], names[2 * sizeof(name) + 1] = "";
    /* ALL_PROXY is not the SOCKS one: Python's httpx fails on that without an extra package. */
    static const char *const variables[] = {
        "HTTP_PROXY=" HTTP_PROXY,
        "http_proxy=" HTTP_PROXY,
        "HTTPS_PROXY=" HTTP_PROXY,
        "https_proxy=" HTTP_PROXY,
        "ALL_PROXY=" HTTP_PROXY,
        "all_proxy=" HTTP_PROXY,
        upper,
        lower,
        "PADDOCK_SOCKS_PROXY=" URL("socks5h", INSIDE_SOCKS_PORT),
        NULL,
    };

    if (read_own_name(name))
        snprintf(names, sizeof(names), strchr(name, '.') ? ",%s,%.*s" : ",%s", name,
                 (int)strcspn(name, "."), name);
    snprintf(upper, sizeof(upper), "NO_PROXY=" OWN_HOSTS "%s", names);
    snprintf(lower, sizeof(lower), "no_proxy=" OWN_HOSTS "%s", names);
    return variables;
}

const char *egress_resolv_conf(void)
{
    /* Without a search line, the resolver would try names under the machine's own domain too. */
    return "nameserver 127.0.0.1\nsearch .\n";
}

char *egress_hosts(void)
{
    char name[HOST_NAME_MAX + 1];
    const char *loopback = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n";

    if (!read_own_name(name))
        return strdup(loopback);
    return text_format("%s127.0.0.1 %s %.*s\n", loopback, name, (int)strcspn(name, "."), name);
}
