#include "agent/root/base/surroundings.h"

#include "agent/lib/environment.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"

#include <limits.h>

#define LOOPBACK "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
/* Debian gives the machine 127.0.1.1. */
#define OWN_HOSTS \
    "localhost,127.0.0.1,::1,0.0.0.0,.localhost,ip6-localhost,ip6-loopback,127.0.1.1,127.0.0.0/8"

/* The machine's name and, if it has a domain, its short one, each after the separator. */
static char *own_names(char separator)
{
    char name[HOST_NAME_MAX + 1] = "";

    if (gethostname(name, sizeof(name)) < 0 || !text_is_host(name) || strchr(name, ':') ||
        !name[strspn(name, "0123456789.")])
        return copy_text("");
    return text_format(strchr(name, '.') ? "%c%s%c%.*s" : "%c%s", separator, name, separator,
                       (int)strcspn(name, "."), name);
}

int surroundings_write_files(int folder)
{
    CLEANUP(freep) char *names = own_names(' ');
    CLEANUP(freep)
    char *hosts = text_format(*names ? LOOPBACK "127.0.0.1%s\n" : LOOPBACK "%s", names);
    int result;

    /* Without a search line, the resolver would try names under the machine's own domain too. */
    if ((result = replace_file(folder, "resolv.conf", 0644, "nameserver 127.0.0.1\nsearch .\n")) <
            0 ||
        (result = replace_file(folder, "hosts", 0644, hosts)) < 0)
        return result;
    /* Where .git/config is read-only, `git push -u` cannot note the upstream. */
    return replace_file(
        folder, "gitconfig", 0644,
        "[push]\n\tdefault = current\n[include]\n\tpath = /etc/gitconfig\n\tpath = " STORE_GIT
        "\n");
}

void surroundings_add_variables(struct wire_message *rules, uid_t uid, const char *const *caller)
{
    /* ALL_PROXY is not the SOCKS one: Python's httpx fails on that without an extra package. */
    static const char *const proxies[] = {"HTTP_PROXY",  "http_proxy", "HTTPS_PROXY",
                                          "https_proxy", "ALL_PROXY",  "all_proxy"};
    static const char last[] = "'include.path=" SANDBOX_FILES_DIR "/" STORE_GIT_LAST "'";
    const char *given = environment_get(caller, "GIT_CONFIG_PARAMETERS");
    CLEANUP(freep) char *names = own_names(',');

    wire_add_format(rules, WIRE_VARIABLE, "XDG_RUNTIME_DIR=" SANDBOX_RUNTIME_DIR_FORMAT, uid);
    wire_add_format(rules, WIRE_VARIABLE, "SCREENDIR=" SANDBOX_RUNTIME_DIR_FORMAT "/screen", uid);
    environment_set(rules, "TMPDIR", "/tmp");
    environment_set(rules, "GIT_CONFIG_SYSTEM", SANDBOX_FILES_DIR "/gitconfig");
    if (!given || !strstr(given, last))
        wire_add_format(rules, WIRE_VARIABLE, "GIT_CONFIG_PARAMETERS=%s%s%s", last,
                        given && *given ? " " : "", given ? given : "");
    for (size_t i = 0; i < COUNT(proxies); i++)
        wire_add_format(rules, WIRE_VARIABLE, "%s=http://127.0.0.1:%d", proxies[i],
                        SANDBOX_HTTP_PORT);
    wire_add_format(rules, WIRE_VARIABLE, "NO_PROXY=" OWN_HOSTS "%s", names);
    wire_add_format(rules, WIRE_VARIABLE, "no_proxy=" OWN_HOSTS "%s", names);
    wire_add_format(rules, WIRE_VARIABLE, "PADDOCK_SOCKS_PROXY=socks5h://127.0.0.1:%d",
                    SANDBOX_SOCKS_PORT);
}
