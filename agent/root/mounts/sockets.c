#include "agent/root/mounts/sockets.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/root/mounts/socket_file.h"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define DIAG_SOCKET AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG

struct listing {
    struct bound_socket *sockets;
    size_t count;
    bool foreign; /* the namespace that is being read is not ours */
};

static void listing_clear(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->sockets[i].name);
        free(listing->sockets[i].path);
    }
    free(listing->sockets);
}

static int add_socket(const struct nlmsghdr *header, struct listing *listing)
{
    const struct unix_diag_msg *message = NLMSG_DATA(header);
    const struct rtattr *attribute = (const struct rtattr *)(message + 1), *name = NULL;
    int size = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof(*message)));
    const struct unix_diag_vfs *file = NULL;
    struct bound_socket *socket;

    for (; RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size))
        if (attribute->rta_type == UNIX_DIAG_VFS)
            file = RTA_DATA(attribute);
        else if (attribute->rta_type == UNIX_DIAG_NAME && *(char *)RTA_DATA(attribute) == '/')
            name = attribute;
    /* A datagram socket that has a client counts as established too. */
    if (!file || (message->udiag_state == TCP_ESTABLISHED && message->udiag_type != SOCK_DGRAM))
        return 0;
    if (!(socket = reallocarray(listing->sockets, listing->count + 1, sizeof(*socket))))
        return -ENOMEM;
    listing->sockets = socket;
    socket += listing->count++;
    *socket = (struct bound_socket){message->udiag_ino, file->udiag_vfs_dev, file->udiag_vfs_ino};
    if (name && !listing->foreign && !(socket->name = strndup(RTA_DATA(name), RTA_PAYLOAD(name))))
        return -ENOMEM;
    return 0;
}

/* Gives 1 when the last answer has come. */
static int receive(int diag, struct listing *listing)
{
    char buffer[32768] __attribute__((aligned(NLMSG_ALIGNTO)));
    const struct nlmsghdr *header = (const struct nlmsghdr *)buffer;
    ssize_t size = TEMP_FAILURE_RETRY(recv(diag, buffer, sizeof(buffer), 0));

    if (size < 0)
        return -errno;
    for (; NLMSG_OK(header, size); header = NLMSG_NEXT(header, size)) {
        /* Both start with the result. */
        if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR) {
            int result = *(const int *)NLMSG_DATA(header);

            return result < 0 ? result : 1;
        }
        if (add_socket(header, listing) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int dump(int diag, struct listing *listing)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = AF_UNIX,
         .udiag_states = ~0U,
         .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS},
    };
    int result = send(diag, &request, sizeof(request), 0) < 0 ? -errno : 0;

    while (result == 0)
        result = receive(diag, listing);
    return result < 0 ? result : 0;
}

/* No socket is kept open in another namespace, which would keep that alive. */
static int dump_others(struct networks *networks, int proc, uid_t account, struct listing *listing)
{
    int result = networks_update(networks, proc, account);

    listing->foreign = true;
    for (size_t i = 0; result == 0 && i < networks->count; i++) {
        CLEANUP(closep) int diag = -1;

        if (networks->all[i].sandbox)
            continue;
        diag = networks_socket(&networks->all[i], proc, DIAG_SOCKET);
        if (diag == -ESRCH)
            networks->scan.due_at = 0;
        else if (diag != -EPERM)
            result = diag < 0 ? diag : dump(diag, listing);
    }
    return result;
}

/* A file is looked for once, and again if it moves where the sandbox can see it. */
static void recall(struct bound_socket *socket, struct sockets *sockets)
{
    struct bound_socket *known = !sockets->known ? NULL
                                                 : bsearch(socket, sockets->known, sockets->n_known,
                                                           sizeof(*socket), socket_file_compare);
    const char *path = known && known->path ? known->path : socket->name;

    if (known) {
        socket->path = take_ptr(&known->path);
        socket->found = known->found;
    }
    if ((known && !known->found) ||
        (path && (known ? path_own_folder(path) != NULL : path_is_within(path, PADDOCK_RUN_DIR))))
        return;
    socket->found = socket_file_is_at(socket, path);
    socket->wanted = !socket->found;
}

static int list_all(struct sockets *sockets, int proc, uid_t account, struct listing *listing)
{
    size_t own;
    int result;

    if (sockets->diag < 0 && (sockets->diag = socket(DIAG_SOCKET)) < 0)
        return -errno;
    if ((result = dump(sockets->diag, listing)) < 0) {
        closep(&sockets->diag);
        return result;
    }
    own = listing->count;
    result = dump_others(&sockets->networks, proc, account, listing);
    /* A namespace can outlive the member that it was known by. */
    if (result == 0 && sockets->networks.scan.due_at == 0) {
        listing->count = own;
        result = dump_others(&sockets->networks, proc, account, listing);
    }
    return result;
}

int sockets_list(struct sockets *sockets, int proc, uid_t account, const struct mount_table *mounts,
                 struct list *paths)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(listing_clear) struct listing now = {0};
    int result = list_all(sockets, proc, account, &now);
    struct listing earlier = {sockets->known, sockets->n_known};

    if (result < 0 || now.count == 0)
        return result;
    qsort(now.sockets, now.count, sizeof(*now.sockets), socket_file_compare);
    for (size_t i = 0; i < now.count; i++)
        recall(&now.sockets[i], sockets);
    socket_file_find(now.sockets, now.count, proc, mounts);
    for (const struct bound_socket *one = now.sockets; one < now.sockets + now.count; one++)
        if ((one->name && list_add(paths, one->name) < 0) ||
            (one->path && list_add(paths, one->path) < 0))
            return -ENOMEM;
    list_sort(paths);
    sockets->known = now.sockets;
    sockets->n_known = now.count;
    now = earlier;
    return 0;
}

void sockets_clear(struct sockets *sockets)
{
    closep(&sockets->diag);
    networks_clear(&sockets->networks);
    listing_clear(&(struct listing){sockets->known, sockets->n_known});
}
