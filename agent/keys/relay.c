#include "agent/keys/keys.h"
#include "agent/lib/keys_protocol.h"
#include "agent/lib/plan_protocol.h"

#include <poll.h>
#include <sys/socket.h>

#define CLIENTS_MAX 256
#define TYPE_AT sizeof(uint32_t)

/* The agent keeps what a connection is bound to, so each client has one of its own. */
struct client {
    int fd, agent;
    char *host; /* the name of the last one that the agent took the client's word for */
    struct frame frame;
};

static void client_free(struct client *client)
{
    closep(&client->fd);
    closep(&client->agent);
    free(client->host);
    free(client);
}

static bool record(const struct keyring *ring, const struct client *client, const char *key,
                   bool signs)
{
    CLEANUP(wire_clear) struct wire_message report = WIRE_MESSAGE(ASK_RECORD), answer = {0};
    const char *name = keyring_name(&ring->keys, key), *host = client->host;
    const char *port = host && *host == '[' ? strstr(host, "]:") : NULL;

    wire_add(&report, FIELD_PATH, name ? name : "?");
    if (port)
        wire_add_format(&report, WIRE_RHOST, "%.*s", (int)(port - host - 1), host + 1);
    else
        wire_add_format(&report, WIRE_RHOST, "%.255s", host ? host : "?");
    wire_add(&report, WIRE_NUMBER, port ? port + 2 : "22");
    wire_add(&report, WIRE_REASON,
             signs ? NULL : "it signs only a login to a host whose key is in its knownHosts");
    if (wire_send(KEYS_CHANNEL_FD, &report) < 0 ||
        wire_receive(KEYS_CHANNEL_FD, &answer, WIRE_LENGTH_MAX) < 0)
        _exit(EXIT_FAILURE);
    return answer.header.type == WIRE_DONE;
}

static void answer_with(struct frame *frame, enum agent_type type)
{
    const unsigned char answer[] = {0, 0, 0, 1, type};

    memcpy(frame->bytes, answer, frame->size = sizeof(answer));
}

/* Leaves the answer in the frame, or gives false. */
static bool pass_on(const struct keyring *ring, struct client *client)
{
    struct frame *frame = &client->frame;
    enum agent_type type = frame->bytes[TYPE_AT];
    size_t offset = TYPE_AT + 1;
    CLEANUP(freep) char *key = frame_string(frame, &offset);

    if (type == AGENT_EXTENSION && binding_pass_on(ring, client->agent, frame, &client->host)) {
        answer_with(frame, AGENT_SUCCESS);
        return true;
    }
    if ((type != AGENT_REQUEST_IDENTITIES && type != AGENT_SIGN_REQUEST) ||
        agent_ask(client->agent, frame) < 0)
        return false;
    return type != AGENT_SIGN_REQUEST ||
           record(ring, client, key, frame->bytes[TYPE_AT] == AGENT_SIGN_RESPONSE);
}

/* False if the client is done with. One that does not read its answers is. */
static bool serve(const struct keyring *ring, struct client *client)
{
    struct frame *frame = &client->frame;
    int result = frame_read(client->fd, frame);
    size_t size;

    if (result <= 0)
        return result == 0;
    if (!pass_on(ring, client))
        answer_with(frame, AGENT_FAILURE);
    size = frame->size;
    frame->size = 0;
    return send(client->fd, frame->bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

_Noreturn void relay_run(int listener, const struct keyring *ring)
{
    struct client *clients[CLIENTS_MAX];
    struct pollfd inputs[CLIENTS_MAX + 2];
    size_t count = 0;

    for (;;) {
        struct pollfd *own = inputs + count;
        int fd;

        for (size_t i = 0; i < count; i++)
            inputs[i] = (struct pollfd){clients[i]->fd, POLLIN};
        own[0] = (struct pollfd){KEYS_CHANNEL_FD, POLLIN};
        own[1] = (struct pollfd){count < CLIENTS_MAX ? listener : -1, POLLIN};
        if (TEMP_FAILURE_RETRY(poll(inputs, count + 2, -1)) < 0 || own[0].revents)
            _exit(EXIT_SUCCESS);
        for (size_t i = count; i-- > 0;) {
            if (inputs[i].revents && !serve(ring, clients[i])) {
                client_free(clients[i]);
                clients[i] = clients[--count];
            }
        }
        if (own[1].revents &&
            (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
            clients[count] = allocate(1, sizeof(struct client));
            clients[count]->fd = fd;
            clients[count++]->agent = agent_connect(ring);
        }
    }
}
