#include "agent/root/broker/approvers.h"

#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"
#include "agent/lib/supply.h"
#include "agent/root/broker/connection.h"
#include "agent/root/broker/policy.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/un.h>

#define NOTICES_AT_ONCE 20 /* and then one a second */
#define NOTICE_SECONDS 60
#define WAITING_MAX 512 /* strangers must leave room for the account's commands */

static struct sockaddr_un find_address(const struct broker *broker)
{
    struct sockaddr_un address = {AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), PADDOCK_APPROVERS_DIR "/%u", broker->uid);
    return address;
}

/* By the name service as it is now, and not by the groups that the caller's login got. */
static bool is_approver(struct broker *broker, uid_t uid)
{
    CLEANUP(account_freep) struct account *caller = NULL;
    CLEANUP(freep) char *error = NULL;

    if (account_find(NULL, uid, &caller, &error) < 0 || caller->designated || uid == broker->uid)
        return false;
    for (char **group = caller->groups; *group; group++)
        if (wire_has(&broker->policy.terms, POLICY_APPROVER, *group))
            return true;
    return false;
}

/* Nothing is read from anyone else. */
static void vet(struct connection *connection)
{
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *error = NULL;
    int result = broker->account ? policy_require(broker, connection->asked_at, &error) : -ESRCH;

    if (result == -EINPROGRESS && broker->n_connections <= WAITING_MAX)
        connection_park(connection, vet);
    else if (result == 0 && is_approver(broker, connection->peer.uid))
        connection_read_request(connection);
    else
        connection_close(connection);
}

static int on_caller(sd_event_source *source, int listener, uint32_t events, void *broker)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd >= 0)
        connection_accept(broker, fd, 0, vet);
    return 0;
}

void approvers_listen(struct broker *broker)
{
    const struct sockaddr_un address = find_address(broker);
    CLEANUP(closep) int fd = -1;

    if (broker->approvers || broker->task || !wire_get(&broker->policy.terms, POLICY_APPROVER))
        return;
    mkdir(PADDOCK_APPROVERS_DIR, 0755);
    unlink(address.sun_path);
    fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (const void *)&address, sizeof(address)) < 0 ||
        chmod(address.sun_path, 0666) < 0 || listen(fd, SOMAXCONN) < 0 ||
        loop_watch(broker->event, &broker->approvers, take_fd(&fd), EPOLLIN, on_caller, broker) < 0)
        broker_log(broker, "cannot listen for approvers: %m");
}

void approvers_close(struct broker *broker)
{
    const struct sockaddr_un address = find_address(broker);

    if (broker->approvers)
        unlink(address.sun_path);
    broker->approvers = sd_event_source_disable_unref(broker->approvers);
}

/* Both last through exec. */
static int limit_notice(void *unused)
{
    alarm(NOTICE_SECONDS);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0;
}

static const char *start_notice(const struct broker *broker, const char *program, json_t *request)
{
    static uint64_t full_at;
    CLEANUP(closep) int input = memfd_create("request", MFD_CLOEXEC);
    CLEANUP(freep) char *ignored = NULL;
    struct spawn_user user;

    if (spawn_find_user(PADDOCK_NOTIFY_USER, &user, &ignored) < 0)
        return "there is no user " PADDOCK_NOTIFY_USER "; run \"paddock setup\"";
    if (!rate_take(&full_at, SECOND, NOTICES_AT_ONCE * SECOND, broker_now(broker)))
        return "the account asks too often";
    if (json_dumpfd(request, input, JSON_COMPACT) < 0 || lseek(input, 0, SEEK_SET) < 0 ||
        spawn(&(struct spawn){SPAWN_ARGV(program),
                              .environment =
                                  (const char *[]){"PATH=/usr/local/bin:/usr/bin:/bin", NULL},
                              SPAWN_FDS(input, STDERR_FILENO, STDERR_FILENO), .user = &user,
                              .orphan = true, .call = limit_notice}) < 0)
        return "it cannot be started";
    return NULL;
}

void approvers_tell(struct broker *broker, json_t *request)
{
    const char *program = wire_get(&broker->policy.terms, POLICY_ON_APPROVAL), *failure = NULL;
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int checked = program ? supply_open(program, false, &error) : -1;

    if (program)
        failure = checked < 0 ? error : start_notice(broker, program, request);
    if (failure)
        broker_log(broker, "onApproval was not run: %s", failure);
    json_decref(request);
}
