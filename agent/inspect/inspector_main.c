/*
 * paddock-inspect: one account's recorder. It holds the seccomp listeners, and lets each program
 * start once that is on record. It ends with its holder, or after the base and the last process
 * that joined.
 */
#include "agent/inspect/confinement.h"
#include "agent/inspect/file_watch.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/joins.h"
#include "agent/inspect/loop.h"
#include "agent/inspect/owners.h"
#include "agent/inspect/proc.h"
#include "agent/inspect/records.h"
#include "agent/lib/recorder_protocol.h"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#define SPARE_DESCRIPTORS 64

static void on_base_end(void *base)
{
    loop_close(base);
}

/* Once the listeners close, the calls that are left unanswered fail. */
static void on_holder_end(void *unused)
{
    _exit(EXIT_FAILURE);
}

static struct source base = {RECORDER_BASE_FD, on_base_end, &base},
                     holder = {HOLD_FD, on_holder_end};

/* A service that closes its session after the base's end still has programs to run. */
static void serve(int loop)
{
    while (base.fd >= 0 || joins_remain() || file_watch_is_on()) {
        struct pollfd inputs[1 + NOTIFY_INPUTS] = {{loop, POLLIN}};
        struct notify_item item;

        notify_inputs(inputs + 1);
        if (TEMP_FAILURE_RETRY(poll(inputs, COUNT(inputs), loop_timeout(file_watch_due()))) < 0)
            _exit(EXIT_FAILURE);
        if (notify_next(inputs + 1, &item))
            joins_take(&item);
        proc_forget();
        if (inputs[0].revents)
            loop_run();
        proc_forget();
        if (base.fd < 0)
            file_watch_set(-1);
        file_watch_run();
        joins_tidy();
    }
}

int module_main(int argc, char **argv)
{
    struct rlimit files;
    int loop = loop_start();

    if (argc != RECORDER_ARGUMENTS || loop < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return EXIT_FAILURE;
    files.rlim_cur = files.rlim_max;
    holder_use(HOLD_FD);
    owners_start(strtoul(argv[MODULE_UID], NULL, 10));
    records_start(argv[RECORDER_ACCOUNT], RECORDER_AUDIT_FD);
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || notify_start() < 0 ||
        confinement_enter_inspector() < 0 || joins_start(files.rlim_max - SPARE_DESCRIPTORS) < 0 ||
        loop_await(&base, EPOLLIN) < 0 || loop_await(&holder, EPOLLRDHUP) < 0)
        _exit(EXIT_FAILURE);
    malloc_trim(0);
    serve(loop);
    /* Not a return, since the handlers of exit() may need calls that the filter refuses. */
    _exit(EXIT_SUCCESS);
}
