#include "agent/root/broker/attribution.h"

#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/hold/recorder.h"
#include "agent/root/network/inside.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

bool connection_is_from_doctor(const struct connection *connection)
{
    struct stat parent, program, own;
    char path[32];
    int length = snprintf(path, sizeof(path), "/proc/%d/exe", process_parent(connection->peer.pid));

    if (stat(path, &program) < 0 || stat(PADDOCK_BIN_DIR "/paddock", &own) < 0)
        return false;
    path[length - strlen("/exe")] = '\0';
    return program.st_dev == own.st_dev && program.st_ino == own.st_ino &&
           stat(path, &parent) == 0 && parent.st_uid == 0;
}

void attribution_note_command(struct connection *connection)
{
    CLEANUP(wire_clear) struct wire_message question = WIRE_MESSAGE(RECORDER_CALLER), answer = {0};
    const struct broker *broker = connection->broker;

    wire_add_number(&question, RECORDER_PROCESS, connection->peer.pid);
    wire_add(&question, RECORDER_COMMAND_ID, connection->id);
    if (broker->sandbox &&
        recorder_ask(broker->uid, broker->sandbox->base->pidfd, &question, &answer) == 0 &&
        !*connection->session && wire_get(&answer, RECORDER_SESSION))
        snprintf(connection->session, sizeof(connection->session), "%s",
                 wire_get(&answer, RECORDER_SESSION));
}

/* `ends` is the address and port of a TCP socket in the sandbox, and then its peer's. Gives 0 for
 * none. */
static uint32_t find_inode(int diagnostics, const char *ends)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {strchr(ends, ':') ? AF_INET6 : AF_INET, IPPROTO_TCP, .idiag_states = ~0U,
                  .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    struct inet_diag_sockid *id = &request.body.id;
    char texts[4][INET6_ADDRSTRLEN];

    if (sscanf(ends, "%45s %5s %45s %5s", texts[0], texts[1], texts[2], texts[3]) != 4 ||
        inet_pton(request.body.sdiag_family, texts[0], id->idiag_src) != 1 ||
        inet_pton(request.body.sdiag_family, texts[2], id->idiag_dst) != 1)
        return 0;
    id->idiag_sport = htons(wire_number(texts[1]));
    id->idiag_dport = htons(wire_number(texts[3]));
    return send(diagnostics, &request, sizeof(request), 0) > 0 &&
                   recv(diagnostics, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer) &&
                   answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY
               ? answer.body.idiag_inode
               : 0;
}

void attribution_find_client(void *data, const char *ends, struct flow_client *client)
{
    CLEANUP(wire_clear) struct wire_message question = WIRE_MESSAGE(RECORDER_SOCKET), answer = {0};
    struct broker *broker = data;
    struct sandbox *sandbox = broker->sandbox;

    if (!sandbox)
        return;
    if (sandbox->diagnostics < 0)
        sandbox->diagnostics =
            inside_socket(sandbox->base->network, AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);
    wire_add_bits(&question, RECORDER_INODE, find_inode(sandbox->diagnostics, ends));
    if (recorder_ask(broker->uid, sandbox->base->pidfd, &question, &answer) < 0)
        return;
    client->session = copy_text(wire_get(&answer, RECORDER_SESSION));
    client->process = copy_text(wire_get(&answer, RECORDER_PROCESS));
    client->program = copy_text(wire_get(&answer, WIRE_PROGRAM));
}
