/* What the sandbox is told about its network. */
#include "agent/lib/text.h"
#include "agent/root/network/control.h"
#include "agent/root/network/inside.h"
#include "managed/domain.h"

#include <limits.h>

#define QUOTE(number) #number
#define URL(scheme, port) scheme "://127.0.0.1:" QUOTE(port)
#define HTTP_PROXY URL("http", INSIDE_HTTP_PORT)
#define OWN_HOSTS "localhost,127.0.0.1,::1,0.0.0.0,.localhost"

const char *const *egress_environment(void)
{
    /* ALL_PROXY is not the SOCKS one: Python's httpx fails on that without an extra package. */
    static const char *const variables[] = {
        "HTTP_PROXY=" HTTP_PROXY,
        "http_proxy=" HTTP_PROXY,
        "HTTPS_PROXY=" HTTP_PROXY,
        "https_proxy=" HTTP_PROXY,
        "ALL_PROXY=" HTTP_PROXY,
        "all_proxy=" HTTP_PROXY,
        "NO_PROXY=" OWN_HOSTS,
        "no_proxy=" OWN_HOSTS,
        "PADDOCK_SOCKS_PROXY=" URL("socks5h", INSIDE_SOCKS_PORT),
        NULL,
    };

    return variables;
}

const char *egress_resolv_conf(void)
{
    /* Without a search line, the resolver would try names under the machine's own domain too. */
    return "nameserver 127.0.0.1\nsearch .\n";
}

char *egress_hosts(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    struct domain_host host;
    const char *loopback = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n";

    if (gethostname(name, sizeof(name)) < 0 || domain_host_parse(name, strlen(name), &host) < 0)
        return strdup(loopback);
    return text_format("%s127.0.0.1 %s %.*s\n", loopback, name, (int)strcspn(name, "."), name);
}
