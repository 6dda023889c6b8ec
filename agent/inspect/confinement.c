#include "agent/inspect/confinement.h"

#include "agent/inspect/notify.h"
#include "agent/inspect/proc.h"
#include "agent/lib/confine_rules.h"

#include <linux/nsfs.h>
#include <sys/fanotify.h>

// clang-format off
/* With no way to make a socket, it talks only to the peers that root has given it. */
#define SERVES \
    CONFINE_READS_AND_SENDS, CONFINE_EPOLL, {"accept4"}, {"shutdown"}, {"pidfd_open"}, \
    CONFINE_IOCTL(PROC_GET_INFO)

/*
 * The flags of openat2 are in memory, out of a filter's sight, so only the account's IDs limit it.
 * A listener's other requests would put descriptors into the caller.
 */
static const struct confine_rule inspector_rules[] = {
    SERVES, {"openat2"}, {"faccessat2"}, {"fstatfs"}, {"fstatfs64"},
    {"rseq"}, {"sched_getaffinity"}, {"sched_yield"}, {"set_robust_list"}, {"futex_time64"},
    CONFINE_IOCTL(SECCOMP_IOCTL_NOTIF_RECV), CONFINE_IOCTL(SECCOMP_IOCTL_NOTIF_SEND),
    CONFINE_IOCTL(SECCOMP_IOCTL_NOTIF_ID_VALID), CONFINE_IOCTL(NOTIFY_SET_FLAGS),
    {NULL},
};

/* It may take the marks off muted files. Linux 5.12 would let it change the others too. */
static const struct confine_rule file_reader_rules[] = {
    SERVES, CONFINE_COMMAND("fanotify_mark", FAN_MARK_FLUSH),
    {NULL},
};

/* The journal needs no call that a name service does not. */
static const struct confine_rule watcher_rules[] = {
    CONFINE_READS_AND_SENDS, CONFINE_NAME_SERVICE,
    CONFINE_IOCTL(NS_GET_PARENT), CONFINE_IOCTL(NS_GET_USERNS), CONFINE_IOCTL(NS_GET_OWNER_UID),
    {NULL},
};
// clang-format on

static int enter(const struct confine_rule *rules)
{
    int result = process_limit_capabilities(0);

    return result < 0 ? result : confine_self(rules);
}

int confinement_enter_inspector(void)
{
    return enter(inspector_rules);
}

int confinement_enter_file_reader(void)
{
    return enter(file_reader_rules);
}

int confinement_enter_watcher(void)
{
    return enter(watcher_rules);
}
