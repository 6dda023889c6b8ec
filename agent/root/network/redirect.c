#include "agent/root/network/redirect.h"

#include "agent/lib/channel.h"
#include "agent/lib/plan_protocol.h"
#include "agent/root/network/inside.h"

#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <netinet/ip.h>
#include <stddef.h>

#define TABLE "paddock"
#define CHAIN "output"
#define PRIORITY_DSTNAT (-100)
#define LOOPBACK_INDEX 1
#define NFT(type) (NFNL_SUBSYS_NFTABLES << 8 | (type))

struct batch {
    _Alignas(struct nlmsghdr) char bytes[4096];
    struct nlmsghdr *last;
};

// clang-format off
/* ip protocol tcp ip daddr != 127.0.0.0-127.255.255.255 redirect to :INSIDE_TRANSPARENT_PORT */
static const struct expression {
    const char *name;
    struct attribute {
        uint16_t type;
        uint32_t value;
        size_t size; /* of a value that is data for a register; 0 for a plain number */
    } attributes[5];
} redirection[] = {
    {"payload", {{NFTA_PAYLOAD_DREG, NFT_REG_1}, {NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER},
                 {NFTA_PAYLOAD_OFFSET, offsetof(struct iphdr, protocol)}, {NFTA_PAYLOAD_LEN, 1}}},
    {"cmp", {{NFTA_CMP_SREG, NFT_REG_1}, {NFTA_CMP_OP, NFT_CMP_EQ},
             {NFTA_CMP_DATA, IPPROTO_TCP, 1}}},
    {"payload", {{NFTA_PAYLOAD_DREG, NFT_REG_1}, {NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER},
                 {NFTA_PAYLOAD_OFFSET, offsetof(struct iphdr, daddr)}, {NFTA_PAYLOAD_LEN, 4}}},
    {"range", {{NFTA_RANGE_SREG, NFT_REG_1}, {NFTA_RANGE_OP, NFT_RANGE_NEQ},
               {NFTA_RANGE_FROM_DATA, 0x7f000000, 4}, {NFTA_RANGE_TO_DATA, 0x7fffffff, 4}}},
    {"immediate", {{NFTA_IMMEDIATE_DREG, NFT_REG_1},
                   {NFTA_IMMEDIATE_DATA, INSIDE_TRANSPARENT_PORT, 2}}},
    {"redir", {{NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1}}},
};
// clang-format on

/* `head` is what its family puts before the attributes. */
static struct nlmsghdr *begin(struct batch *batch, uint16_t type, uint16_t flags, const void *head,
                              size_t size)
{
    batch->last =
        mnl_nlmsg_put_header(batch->last ? mnl_nlmsg_get_payload_tail(batch->last) : batch->bytes);
    batch->last->nlmsg_type = type;
    batch->last->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(batch->last, size), head, size);
    return batch->last;
}

/* Netlink handles a request inside send(), and answers one without NLM_F_ACK only if it fails. */
static int transact(int fd, const struct batch *batch)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr error;
    } reply;

    if (send(fd, batch->bytes, (char *)mnl_nlmsg_get_payload_tail(batch->last) - batch->bytes, 0) <
        0)
        return -errno;
    if (recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return errno == EAGAIN ? 0 : -errno;
    return reply.header.nlmsg_type == NLMSG_ERROR ? reply.error.error : -EPROTO;
}

static void add_expression(struct nlmsghdr *rule, const struct expression *expression)
{
    struct nlattr *element = mnl_attr_nest_start(rule, NFTA_LIST_ELEM), *all, *data;

    mnl_attr_put_strz(rule, NFTA_EXPR_NAME, expression->name);
    all = mnl_attr_nest_start(rule, NFTA_EXPR_DATA);
    for (const struct attribute *one = expression->attributes; one->type; one++) {
        uint32_t value = htonl(one->value);

        if (one->size == 0) {
            mnl_attr_put_u32(rule, one->type, value);
            continue;
        }
        data = mnl_attr_nest_start(rule, one->type);
        mnl_attr_put(rule, NFTA_DATA_VALUE, one->size, (char *)&value + sizeof(value) - one->size);
        mnl_attr_nest_end(rule, data);
    }
    mnl_attr_nest_end(rule, all);
    mnl_attr_nest_end(rule, element);
}

int redirect_make_table(int netns_fd)
{
    CLEANUP(closep) int fd = inside_socket(netns_fd, AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    const struct nfgenmsg head = {NFPROTO_IPV4, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
    struct batch batch = {0};
    struct nlmsghdr *message;
    struct nlattr *nest;

    begin(&batch, NFNL_MSG_BATCH_BEGIN, 0, &head, sizeof(head));
    message = begin(&batch, NFT(NFT_MSG_NEWTABLE), NLM_F_EXCL, &head, sizeof(head));
    mnl_attr_put_strz(message, NFTA_TABLE_NAME, TABLE);

    message = begin(&batch, NFT(NFT_MSG_NEWCHAIN), NLM_F_CREATE, &head, sizeof(head));
    mnl_attr_put_strz(message, NFTA_CHAIN_TABLE, TABLE);
    mnl_attr_put_strz(message, NFTA_CHAIN_NAME, CHAIN);
    mnl_attr_put_strz(message, NFTA_CHAIN_TYPE, "nat");
    nest = mnl_attr_nest_start(message, NFTA_CHAIN_HOOK);
    mnl_attr_put_u32(message, NFTA_HOOK_HOOKNUM, htonl(NF_INET_LOCAL_OUT));
    mnl_attr_put_u32(message, NFTA_HOOK_PRIORITY, htonl(PRIORITY_DSTNAT));
    mnl_attr_nest_end(message, nest);

    message = begin(&batch, NFT(NFT_MSG_NEWRULE), NLM_F_CREATE, &head, sizeof(head));
    mnl_attr_put_strz(message, NFTA_RULE_TABLE, TABLE);
    mnl_attr_put_strz(message, NFTA_RULE_CHAIN, CHAIN);
    nest = mnl_attr_nest_start(message, NFTA_RULE_EXPRESSIONS);
    for (size_t i = 0; i < COUNT(redirection); i++)
        add_expression(message, &redirection[i]);
    mnl_attr_nest_end(message, nest);

    begin(&batch, NFNL_MSG_BATCH_END, 0, &head, sizeof(head));
    return fd < 0 ? fd : transact(fd, &batch);
}

static int add_route(int fd, struct in_addr network, unsigned char bits, bool is_local)
{
    const struct rtmsg head = {AF_INET,
                               bits,
                               .rtm_table = is_local ? RT_TABLE_LOCAL : RT_TABLE_MAIN,
                               .rtm_protocol = RTPROT_STATIC,
                               .rtm_scope = is_local ? RT_SCOPE_HOST : RT_SCOPE_LINK,
                               .rtm_type = is_local ? RTN_LOCAL : RTN_UNICAST};
    struct batch batch = {0};

    begin(&batch, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &head, sizeof(head));
    mnl_attr_put_u32(batch.last, RTA_DST, network.s_addr);
    mnl_attr_put_u32(batch.last, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put_u32(batch.last, RTA_PREFSRC, htonl(INADDR_LOOPBACK));
    return transact(fd, &batch);
}

/* With no address but 127.0.0.1, getaddrinfo() would find nothing for AF_INET and AI_ADDRCONFIG. */
static int add_addresses(int netns_fd)
{
    CLEANUP(closep) int fd = inside_socket(netns_fd, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    const struct ifaddrmsg head = {AF_INET, 8, 0, RT_SCOPE_HOST, LOOPBACK_INDEX};
    struct batch batch = {0};
    int result;

    begin(&batch, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &head, sizeof(head));
    mnl_attr_put_u32(batch.last, IFA_LOCAL, htonl(INADDR_LOOPBACK + 1));
    if ((result = fd < 0 ? fd : transact(fd, &batch)) < 0)
        return result;
    /* As local ones, they refuse UDP at once, so that a client falls back to TCP. */
    return add_route(fd, (struct in_addr){htonl(CHANNEL_STAND_INS)}, CHANNEL_STAND_IN_BITS, true);
}

int redirect_install(int netns_fd)
{
    int result = redirect_make_table(netns_fd);

    return result < 0 && result != -EEXIST ? result : add_addresses(netns_fd);
}

/* A route outlives its rule and does no harm: the worker decides about each connection. */
int redirect_route(int netns_fd, const struct wire_message *request)
{
    CLEANUP(closep) int fd = -1;

    WIRE_EACH (range, request, FIELD_ROUTE) {
        char *bits;
        struct in_addr network = {htonl(strtoul(range, &bits, 10))};
        int result;

        if (fd < 0)
            fd = inside_socket(netns_fd, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
        if ((result = fd < 0 ? fd : add_route(fd, network, strtoul(bits, NULL, 10), false)) < 0)
            return result;
    }
    return 0;
}
