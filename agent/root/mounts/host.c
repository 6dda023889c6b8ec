#include "agent/root/mounts/host.h"

#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"

int host_open(struct host *host, const struct stage *stage)
{
    *host = (struct host){.sockets = SOCKETS_UNREAD};
    return follower_open(&host->follower, stage);
}

void host_close(struct host *host)
{
    if (!host->follower.stage)
        return;
    follower_close(&host->follower);
    sockets_clear(&host->sockets);
    list_clear(&host->pipes.known);
    list_clear(&host->paths);
}

int host_follow_mounts(struct host *host, char **error)
{
    int result = follow_host_mounts(&host->follower);

    return result < 0
               ? text_fail(error, result, "cannot follow the host's mounts: %s", strerror(-result))
               : 0;
}

int host_follow_sockets(struct host *host, uid_t account, char **error)
{
    CLEANUP(list_clear) struct list paths = {0};
    int proc = host->follower.stage->proc;
    int result = sockets_list(&host->sockets, proc, account, &host->follower.host, &paths);

    if (result < 0)
        return text_fail(error, result,
                         "cannot list the host's sockets to hide them: %s; the kernel needs the "
                         "unix_diag module",
                         strerror(-result));
    /* Uid 0 is the one user of a user namespace, who cannot look into the host's processes. */
    if (account != 0 && (result = pipes_list(&host->pipes, proc, account, &paths)) < 0)
        return text_fail(error, result, "cannot list the host's named pipes to hide them: %s",
                         strerror(-result));
    host->sockets_version += !list_equal(&paths, &host->paths);
    list_move(&host->paths, &paths);
    return 0;
}

void host_add_news(const struct host *host, unsigned *known, struct wire_message *message)
{
    static const char *const foreign[] = {"autofs", "nfs", "fuse", "cifs", "smb", "ceph", "9p"};

    if (*known == host_version(host))
        return;
    *known = host_version(host);
    wire_add_format(message, FIELD_MOUNTS, "%u", host->follower.version);
    wire_add_all(message, FIELD_HOST_SOCKET, (const char *const *)host->paths.items);
    MOUNT_TABLE_EACH (entry, &host->follower.host)
        for (size_t i = 0; i < COUNT(foreign); i++)
            if (starts_with(entry->type, foreign[i]))
                wire_add(message, FIELD_MOUNT, entry->point);
}
