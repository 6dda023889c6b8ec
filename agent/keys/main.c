/* paddock-keys: see keys.h. It runs as the user paddock-keys. */
#include "agent/keys/keys.h"
#include "agent/lib/confine.h"
#include "agent/lib/keys_protocol.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/supply.h"

#include <err.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

static const struct confine_rule rules[] = {
    {"accept4"}, {"connect"}, {"send"},
    {"sendmsg"}, {"sendto"},  {"socket", {{0, SCMP_CMP_EQ, AF_UNIX}}},
    {NULL},
};

/* The account's own ~/.ssh is hidden, so ssh learns the hosts' keys from here. The first value
 * counts. */
static void write_config(int config, const struct keyring *ring)
{
    CLEANUP(closep) int original = open(KEYS_HOST_CONFIG, O_RDONLY | O_CLOEXEC);

    dprintf(
        config,
        "# Paddock adds the first settings to the host's file.\n"
        "GlobalKnownHostsFile /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2 " SANDBOX_FILES_DIR
        "/" SSH_KNOWN_HOSTS "\n");
    /*
     * Otherwise a login names the server's certificate, where the agent was told of another key;
     * see binding.c. It is still tied to its session. An OpenSSH that took no key may not know the
     * word.
     */
    if (ring->keys.count > 0)
        dprintf(config, "PubkeyAuthentication unbound\n");
    sendfile(config, original, NULL, SUPPLY_SIZE_MAX);
}

int main(void)
{
    struct wire_message order = {0}, answer = WIRE_MESSAGE(WIRE_DONE);
    struct keyring ring = {-1};
    int listener;

    /* With no_new_privs, a setgid ssh-agent keeps the signal that ends it with this process. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        wire_receive(KEYS_CHANNEL_FD, &order, WIRE_LENGTH_MAX) < 0 || order.n_fds < KEYS_FIRST)
        errx(2, "this program is started by paddockd");
    agent_start(&order, &ring, &answer);
    write_config(order.fds[KEYS_CONFIG], &ring);
    listener = take_fd(&order.fds[KEYS_LISTENER]);
    wire_clear(&order);
    if (confine_self(rules) < 0 || wire_send(KEYS_CHANNEL_FD, &answer) < 0)
        errx(EXIT_FAILURE, "cannot confine itself");
    relay_run(listener, &ring);
}
