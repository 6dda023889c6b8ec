#include "agent/root/broker/helper.h"

#include "agent/lib/list.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <poll.h>
#include <pwd.h>
#include <signal.h>

#define POLICY_PATIENCE (60 * SECOND)

int helper_start(struct helper *helper, const char *name, const struct settings_account *account,
                 char **error)
{
    /* The policy is root's to read. */
    const struct passwd *user =
        streq(name, POLICY_PROGRAM) ? &(struct passwd){0} : getpwnam(PADDOCK_EGRESS_USER);
    CLEANUP(freep) char *program = text_format(PADDOCK_LIBEXEC_DIR "/%s", name);
    CLEANUP(list_clear) struct list argv = {0};
    CLEANUP(closep) int near = -1, far = -1;
    pid_t pid;

    if (!user)
        return text_fail(error, -ESRCH,
                         "there is no user " PADDOCK_EGRESS_USER " to run %s; run `paddock setup`",
                         name);
    list_add(&argv, name);
    list_add(&argv, PLAN_VERSION);
    list_take(&argv, text_format("%u", user->pw_uid));
    if (account) {
        list_add(&argv, account->name);
        list_take(&argv, text_format("%u", account->uid));
        list_take(&argv, text_format("%u", account->gid));
        list_add(&argv, account->home);
        for (const char *const *group = account->groups; *group; group++)
            list_add(&argv, *group);
    }
    near = spawn_channel(&far);
    if (near < 0 || fcntl(near, F_SETFL, O_NONBLOCK) < 0 || access(program, X_OK) < 0)
        return text_fail(error, -errno, "cannot start %s: %m", program);
    pid = spawn(&(struct spawn){
        .program = program,
        .argv = (const char *const *)argv.items,
        .environment = (const char *const *)environ,
        .fds = {SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, [HELPER_CHANNEL_FD] = far},
        .n_fds = HELPER_CHANNEL_FD + 1,
    });
    if (pid < 0)
        return text_fail(error, pid, "cannot start %s: %s", program, strerror(-pid));
    *helper = (struct helper){pid, take_fd(&near)};
    return 0;
}

void helper_stop(struct helper *helper)
{
    if (helper->pid > 0) {
        spawn_kill(helper->pid);
        close(helper->channel);
    }
    *helper = (struct helper){0};
}

static bool becomes_ready(const struct helper *helper, short event, uint64_t deadline)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    return now < deadline &&
           poll(&(struct pollfd){helper->channel, event}, 1, (int)((deadline - now) / 1000)) != 0;
}

int helper_send(const struct helper *helper, struct wire_message *message, uint64_t deadline)
{
    int result;

    while ((result = wire_send(helper->channel, message)) == -EAGAIN)
        if (!becomes_ready(helper, POLLOUT, deadline))
            return -ETIMEDOUT;
    return result;
}

int helper_receive(const struct helper *helper, struct wire_message *message, uint64_t deadline)
{
    int result = -EAGAIN;

    while (result == -EAGAIN)
        result = becomes_ready(helper, POLLIN, deadline)
                     ? wire_receive(helper->channel, message, WIRE_LENGTH_MAX)
                     : -ETIMEDOUT;
    return result == 0 && message->n_fds > 0 ? -EBADMSG : result;
}

int helper_read_policy(const struct settings_account *account, struct wire_message *terms,
                       struct wire_message *lists, char **error)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + POLICY_PATIENCE;
    struct helper helper = {0};
    int result = helper_start(&helper, POLICY_PROGRAM, account, error);

    if (result < 0)
        return result;
    if ((result = helper_receive(&helper, terms, deadline)) == 0)
        result = helper_receive(&helper, lists, deadline);
    /* It ends by itself. In the daemon's first process, the kernel reaps it and its id is free. */
    if (result == -ETIMEDOUT)
        kill(helper.pid, SIGKILL);
    close(helper.channel);
    spawn_wait(helper.pid);
    if (result < 0)
        return text_fail(error, result,
                         "no answer from " POLICY_PROGRAM ", which reads the policy: %s",
                         strerror(-result));
    return wire_get(terms, FIELD_FAULT)
               ? text_fail(error, -EINVAL, "%s", wire_get(terms, FIELD_FAULT))
               : 0;
}
