#include "agent/root/network/redirect.h"

#include "agent/lib/text.h"
#include "agent/root/network/control.h"
#include "agent/root/network/inside.h"

#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>
#include <netinet/ip.h>
#include <stddef.h>

#define TABLE "paddock"
#define CHAIN "output"
#define PRIORITY_DSTNAT (-100)
#define LOOPBACK_INDEX 1
#define BATCH_SIZE 4096

struct batch {
    _Alignas(struct nlmsghdr) char bytes[BATCH_SIZE];
    size_t length;
};

/* Netlink handles a request inside send(), and answers one without NLM_F_ACK only if it fails. */
static int transact(int fd, const void *request, size_t length)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr error;
    } reply;

    if (send(fd, request, length, 0) < 0)
        return -errno;
    if (recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return errno == EAGAIN ? 0 : -errno;
    return reply.header.nlmsg_type == NLMSG_ERROR ? reply.error.error : -EPROTO;
}

static struct nlmsghdr *begin(struct batch *batch, uint16_t type, uint16_t flags)
{
    return nftnl_nlmsg_build_hdr(batch->bytes + batch->length, type, NFPROTO_IPV4, flags, 0);
}

static void add_table(struct batch *batch, uint16_t type, uint16_t flags)
{
    struct nlmsghdr *header = begin(batch, type, flags);

    mnl_attr_put_strz(header, NFTA_TABLE_NAME, TABLE);
    batch->length += header->nlmsg_len;
}

static int add_chain(struct batch *batch)
{
    struct nlmsghdr *header = begin(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    struct nftnl_chain *chain = nftnl_chain_alloc();

    if (!chain)
        return -ENOMEM;
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, CHAIN);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "nat");
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_LOCAL_OUT);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, PRIORITY_DSTNAT);
    nftnl_chain_nlmsg_build_payload(header, chain);
    nftnl_chain_free(chain);
    batch->length += header->nlmsg_len;
    return 0;
}

/* An expression: up to four numbers, and up to two values in network order. */
struct expression {
    const char *name;
    struct {
        uint16_t attribute;
        uint32_t value;
    } numbers[4];
    struct {
        uint16_t attribute;
        uint32_t length;
        uint8_t bytes[4];
    } values[2];
};

#define LOAD_IP(field, size) \
    { \
        "payload", \
        { \
            {NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1}, \
                {NFTNL_EXPR_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER}, \
                {NFTNL_EXPR_PAYLOAD_OFFSET, offsetof(struct iphdr, field)}, \
                {NFTNL_EXPR_PAYLOAD_LEN, size}, \
        } \
    }

/* ip protocol tcp ip daddr != 127.0.0.0/9 redirect to :INSIDE_TRANSPARENT_PORT */
static const struct expression redirection[] = {
    LOAD_IP(protocol, 1),
    {"cmp",
     {{NFTNL_EXPR_CMP_SREG, NFT_REG_1}, {NFTNL_EXPR_CMP_OP, NFT_CMP_EQ}},
     {{NFTNL_EXPR_CMP_DATA, 1, {IPPROTO_TCP}}}},
    LOAD_IP(daddr, 4),
    {"bitwise",
     {{NFTNL_EXPR_BITWISE_SREG, NFT_REG_1},
      {NFTNL_EXPR_BITWISE_DREG, NFT_REG_1},
      {NFTNL_EXPR_BITWISE_LEN, 4}},
     {{NFTNL_EXPR_BITWISE_MASK, 4, {0xff, 0x80}}, {NFTNL_EXPR_BITWISE_XOR, 4, {0}}}},
    {"cmp",
     {{NFTNL_EXPR_CMP_SREG, NFT_REG_1}, {NFTNL_EXPR_CMP_OP, NFT_CMP_NEQ}},
     {{NFTNL_EXPR_CMP_DATA, 4, {127}}}},
    {"immediate",
     {{NFTNL_EXPR_IMM_DREG, NFT_REG_1}},
     {{NFTNL_EXPR_IMM_DATA, 2, {INSIDE_TRANSPARENT_PORT >> 8, INSIDE_TRANSPARENT_PORT & 0xff}}}},
    {"redir", {{NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1}}},
};

static int add_expression(struct nftnl_rule *rule, const struct expression *expression)
{
    struct nftnl_expr *made = nftnl_expr_alloc(expression->name);

    if (!made)
        return -ENOMEM;
    for (size_t i = 0; i < COUNT(expression->numbers) && expression->numbers[i].attribute; i++)
        nftnl_expr_set_u32(made, expression->numbers[i].attribute, expression->numbers[i].value);
    for (size_t i = 0; i < COUNT(expression->values) && expression->values[i].attribute; i++)
        nftnl_expr_set(made, expression->values[i].attribute, expression->values[i].bytes,
                       expression->values[i].length);
    nftnl_rule_add_expr(rule, made);
    return 0;
}

static int add_rule(struct batch *batch)
{
    struct nlmsghdr *header = begin(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    struct nftnl_rule *rule = nftnl_rule_alloc();
    int result = 0;

    if (!rule)
        return -ENOMEM;
    nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, CHAIN);
    for (size_t i = 0; i < COUNT(redirection) && result == 0; i++)
        result = add_expression(rule, &redirection[i]);
    nftnl_rule_nlmsg_build_payload(header, rule);
    nftnl_rule_free(rule);
    batch->length += header->nlmsg_len;
    return result;
}

/* With no address but 127.0.0.1, getaddrinfo() would find nothing for AF_INET and AI_ADDRCONFIG. */
static int add_second_address(int netns_fd)
{
    CLEANUP(closep) int fd = inside_socket(netns_fd, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    struct batch batch = {0};
    struct nlmsghdr *header = mnl_nlmsg_put_header(batch.bytes);
    struct ifaddrmsg *address = mnl_nlmsg_put_extra_header(header, sizeof(*address));

    header->nlmsg_type = RTM_NEWADDR;
    header->nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_REPLACE;
    *address =
        (struct ifaddrmsg){AF_INET, 8, .ifa_scope = RT_SCOPE_HOST, .ifa_index = LOOPBACK_INDEX};
    mnl_attr_put_u32(header, IFA_LOCAL, htonl(INADDR_LOOPBACK + 1));
    return fd < 0 ? fd : transact(fd, header, header->nlmsg_len);
}

/* A batch is atomic. */
static int make_table(int netns_fd, bool replace)
{
    CLEANUP(closep) int fd = inside_socket(netns_fd, AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    struct batch batch = {0};

    if (fd < 0)
        return fd;
    batch.length += nftnl_batch_begin(batch.bytes, 0)->nlmsg_len;
    if (replace)
        add_table(&batch, NFT_MSG_DELTABLE, 0);
    add_table(&batch, NFT_MSG_NEWTABLE, NLM_F_EXCL);
    if (add_chain(&batch) < 0 || add_rule(&batch) < 0)
        return -ENOMEM;
    batch.length += nftnl_batch_end(batch.bytes + batch.length, 0)->nlmsg_len;
    return transact(fd, batch.bytes, batch.length);
}

/* After a deletion, closing the socket waits for an RCU grace period: some 10 ms. */
int redirect_install(int netns_fd)
{
    int result = make_table(netns_fd, false);

    if (result == -EEXIST)
        result = make_table(netns_fd, true);
    return result < 0 ? result : add_second_address(netns_fd);
}

static int add_route(int fd, struct in_addr network, unsigned bits)
{
    struct batch batch = {0};
    struct nlmsghdr *header = mnl_nlmsg_put_header(batch.bytes);
    struct rtmsg *route = mnl_nlmsg_put_extra_header(header, sizeof(*route));

    header->nlmsg_type = RTM_NEWROUTE;
    header->nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_REPLACE;
    *route = (struct rtmsg){
        .rtm_family = AF_INET,
        .rtm_dst_len = (unsigned char)bits,
        .rtm_table = RT_TABLE_MAIN,
        .rtm_protocol = RTPROT_STATIC,
        .rtm_scope = RT_SCOPE_LINK,
        .rtm_type = RTN_UNICAST,
    };
    mnl_attr_put_u32(header, RTA_DST, network.s_addr);
    mnl_attr_put_u32(header, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put_u32(header, RTA_PREFSRC, htonl(INADDR_LOOPBACK));
    return transact(fd, header, header->nlmsg_len);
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
        if ((result = fd < 0 ? fd : add_route(fd, network, strtoul(bits, NULL, 10))) < 0)
            return result;
    }
    return 0;
}

int egress_probe_redirect(char **error)
{
    int result = redirect_install(INSIDE_NEW_NAMESPACE);

    if (result < 0)
        return text_fail(error, result,
                         "the kernel cannot redirect connections (%s), so only programs that use "
                         "the proxy variables reach the network; it needs the modules nf_tables, "
                         "nft_chain_nat and nft_redir",
                         strerror(-result));
    return 0;
}
