#include "agent/proxy/clients.h"

#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#define ANSWER_MAX 8192
/* In a flood, connections share their records. So this is as often as one gets its own. */
#define BURST 500
#define PER_SECOND 20

static int inspector = -1, diagnostics = -1;

void clients_take(enum channel_type type, int fd)
{
    int *kept = type == CHANNEL_FINDER ? &inspector : &diagnostics;

    closep(kept);
    *kept = fd;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
}

/* Gives 0 for none. */
static uint32_t find_inode(const char *ends)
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

void clients_find(const char *ends, struct channel_packet *packet, struct wire_message *answer)
{
    CLEANUP(wire_clear) struct wire_message question = WIRE_MESSAGE(RECORDER_SOCKET);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    static uint64_t full_at, asked_at;

    if (!rate_take(&full_at, SECOND / PER_SECOND, BURST * SECOND / PER_SECOND, now))
        return;
    wire_add_bits(&question, RECORDER_INODE, find_inode(ends));
    if (wire_send(inspector, &question) < 0 || wire_receive(inspector, answer, ANSWER_MAX) < 0) {
        /* A late answer would be taken for the next one's. */
        closep(&inspector);
        if (rate_take(&asked_at, SECOND, SECOND, now))
            channel_send(CHANNEL_FD, &(struct channel_packet){{CHANNEL_FINDER}}, -1);
        return;
    }
    packet->texts[CLIENT_SESSION] = wire_get(answer, RECORDER_SESSION);
    packet->texts[CLIENT_PROCESS] = wire_get(answer, RECORDER_PROCESS);
    packet->texts[CLIENT_PROGRAM] = wire_get(answer, WIRE_PROGRAM);
}
