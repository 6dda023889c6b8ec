#include "agent/lib/host_sockets.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/text.h"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static void add_name(const struct nlmsghdr *header, struct list *paths, bool numbered)
{
    const struct unix_diag_msg *message = NLMSG_DATA(header);
    const struct rtattr *attribute = (const struct rtattr *)(message + 1);
    int size = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof(*message)));

    /* An accepted connection has its listener's name. */
    if (message->udiag_type != SOCK_DGRAM && message->udiag_state == TCP_ESTABLISHED)
        return;
    for (; RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size))
        if (attribute->rta_type == UNIX_DIAG_NAME && *(char *)RTA_DATA(attribute) == '/')
            list_take(paths, text_format(numbered ? "%.*s/%u" : "%.*s", (int)RTA_PAYLOAD(attribute),
                                         (char *)RTA_DATA(attribute), message->udiag_ino));
}

/* Gives 1 when the last answer has come. */
static int receive(int diag, struct list *paths, bool numbered)
{
    char buffer[32768] __attribute__((aligned(NLMSG_ALIGNTO)));
    const struct nlmsghdr *header = (const struct nlmsghdr *)buffer;
    ssize_t size = TEMP_FAILURE_RETRY(read(diag, buffer, sizeof(buffer)));

    if (size < 0)
        return -errno;
    for (; NLMSG_OK(header, size); header = NLMSG_NEXT(header, size)) {
        /* Both start with the result. */
        if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR) {
            int result = *(const int *)NLMSG_DATA(header);

            return result < 0 ? result : 1;
        }
        add_name(header, paths, numbered);
    }
    return 0;
}

int host_sockets_list(struct list *paths, bool numbered)
{
    CLEANUP(closep) int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = AF_UNIX, .udiag_states = ~0U, .udiag_show = UDIAG_SHOW_NAME},
    };
    int result = diag < 0 || send(diag, &request, sizeof(request), 0) < 0 ? -errno : 0;

    while (result == 0)
        result = receive(diag, paths, numbered);
    list_sort(paths);
    return result < 0 ? result : 0;
}
