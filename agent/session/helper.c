#include "agent/session/helper.h"

#include "agent/lib/module.h"

#include "agent/lib/process.h"
#include "agent/session/files/watch.h"
#include "agent/session/filter.h"
#include "agent/session/link.h"

#include <err.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

struct settings_account helper_account(int argc, char **argv)
{
    if (argc <= MODULE_USER || fcntl(HELPER_CHANNEL_FD, F_GETFD) < 0)
        errx(2, "this program is started by paddockd");
    if (!streq(argv[MODULE_VERSION], MODULE_RELEASE))
        errx(2, "paddockd is of another release; restart it");
    if (argc < HELPER_GROUPS)
        return (struct settings_account){0};
    return (struct settings_account){argv[HELPER_NAME], strtoul(argv[MODULE_UID], NULL, 10),
                                     strtoul(argv[MODULE_GID], NULL, 10), argv[HELPER_HOME],
                                     (const char *const *)argv + HELPER_GROUPS};
}

static bool is_in_job;

static int ask_broker(void *data, struct wire_message *request, struct wire_message *answer,
                      char **error)
{
    if (!is_in_job)
        return -EAGAIN;
    if (wire_send(HELPER_CHANNEL_FD, request) < 0 ||
        wire_receive(HELPER_CHANNEL_FD, answer, WIRE_LENGTH_MAX) < 0)
        _exit(EXIT_FAILURE);
    return wire_get_result(answer, error);
}

void helper_confine(int (*install_filter)(void))
{
    if (geteuid() == 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || install_filter() < 0)
        errx(EXIT_FAILURE, "cannot confine itself");
    link_set(ask_broker, NULL, true);
}

_Noreturn void helper_loop(helper_job_fn *run, void (*between_jobs)(void *data), void *data)
{
    for (;;) {
        CLEANUP(wire_clear) struct wire_message job = {0}, result = {0};
        CLEANUP(freep) char *error = NULL;
        int status;

        if (between_jobs)
            between_jobs(data);
        if (wire_receive(HELPER_CHANNEL_FD, &job, WIRE_LENGTH_MAX) < 0)
            _exit(EXIT_SUCCESS);
        is_in_job = true;
        status = run(data, &job, &result, &error);
        is_in_job = false;
        wire_set_result(&result, status, error);
        if (wire_send(HELPER_CHANNEL_FD, &result) < 0)
            _exit(EXIT_FAILURE);
    }
}
