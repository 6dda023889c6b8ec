#include "agent/keys/keys.h"
#include "agent/lib/identity.h"
#include "agent/lib/keys_protocol.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/un.h>

const char *keyring_name(const struct list *pairs, const char *key)
{
    for (size_t i = 0; key && i + 1 < pairs->count; i += 2)
        if (streq(pairs->items[i], key))
            return pairs->items[i + 1];
    return NULL;
}

int agent_connect(const struct keyring *ring)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", identity_fd_path(ring->agent).text);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -errno
                                                                                   : take_fd(&fd);
}

int agent_ask(int connection, struct frame *frame)
{
    if (send(connection, frame->bytes, frame->size, MSG_NOSIGNAL) != (ssize_t)frame->size)
        return -EPIPE;
    frame->size = 0;
    return frame_read(connection, frame) == 1 ? 0 : -EPIPE;
}

/* Whatever the agent has that is not known yet has come from this file. */
static void learn_keys(struct keyring *ring, const char *name)
{
    static const unsigned char request[] = {0, 0, 0, 1, AGENT_REQUEST_IDENTITIES};
    CLEANUP(freep) struct frame *frame = allocate(1, sizeof(*frame));
    CLEANUP(closep) int connection = agent_connect(ring);
    size_t offset = sizeof(request) + LENGTH_SIZE;

    memcpy(frame->bytes, request, frame->size = sizeof(request));
    if (connection < 0 || agent_ask(connection, frame) < 0)
        return;
    for (char *key; (key = frame_string(frame, &offset)); free(key)) {
        free(frame_string(frame, &offset)); /* its comment */
        if (keyring_name(&ring->keys, key))
            continue;
        list_add(&ring->keys, key);
        list_add(&ring->keys, name);
    }
}

/* Gives why it failed, or NULL. With no destination, ssh-add would let the key go anywhere. */
static const char *add_key(const char *socket, const int files[2], int inside, struct keyring *ring)
{
    CLEANUP(list_clear) struct list names = {0}, argv = {0};
    CLEANUP(closep) int renamed = memfd_create("known_hosts", MFD_CLOEXEC);
    CLEANUP(freep) char *variable = text_format("SSH_AUTH_SOCK=%s", socket);

    hosts_read(files[1], inside, ring, renamed, &names);
    if (names.count == 0)
        return "its knownHosts has no host's key";
    list_add(&argv, "ssh-add");
    list_add(&argv, "-qH/dev/fd/3");
    for (size_t i = 0; i < names.count; i++)
        list_take(&argv, text_format("-h%s", names.items[i]));
    list_add(&argv, "-");
    return spawn_wait(
               spawn(&(struct spawn){.argv = (const char *const *)argv.items,
                                     .environment = (const char *const[]){variable, NULL},
                                     SPAWN_FDS(files[0], SPAWN_NULL, STDERR_FILENO, renamed)})) == 0
               ? NULL
               : "ssh-add refuses it; it needs OpenSSH 8.9 and a private key with no passphrase";
}

void agent_start(const struct wire_message *order, struct keyring *ring,
                 struct wire_message *answer)
{
    char folder[] = "/tmp/paddock-keys-XXXXXX";
    CLEANUP(freep)
    char *socket = text_format("%s/agent", mkdtemp(folder) ? folder : "/nonexistent");
    CLEANUP(closep) int theirs = -1;
    int output = spawn_channel(&theirs); /* It stays open, since the agent goes on writing to it. */
    const int *files = order->fds + KEYS_FIRST;

    /* It loads no library for smart cards, and prints its variables once it listens. */
    spawn(&(struct spawn){SPAWN_ARGV("ssh-agent", "-Ds", "-P", "none", "-a", socket),
                          SPAWN_FDS(SPAWN_NULL, theirs, SPAWN_NULL), .death_signal = SIGKILL});
    closep(&theirs);
    ring->agent = read(output, &(char){0}, 1) == 1 ? open(socket, O_PATH | O_CLOEXEC) : -1;
    WIRE_EACH (name, order, FIELD_PATH) {
        const char *problem = ring->agent < 0
                                  ? "ssh-agent does not start; install OpenSSH's client"
                                  : add_key(socket, files, order->fds[KEYS_KNOWN_HOSTS], ring);

        if (problem)
            wire_add_format(answer, WIRE_TEXT, "%s: %s", name, problem);
        learn_keys(ring, name);
        files += 2;
    }
    unlink(socket);
    rmdir(folder);
}
