#include "agent/lib/audit/audit.h"
#include "agent/lib/audit/counter.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/broker/run.h"
#include "agent/root/daemon/daemon.h"
#include "agent/root/daemon/helpers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-id128.h>

static const char usage[] =
    "Usage: paddockd [--help | --version]\n\n"
    "Builds the designated accounts' sandboxes and records what runs in them.\n"
    "It stays in the foreground, and listens on " PADDOCK_SOCKET ".\n";

/* The descriptor stays open, and the lock held, for the life of the process. */
static int claim_state(char **error)
{
    int lock;

    mkdir(PADDOCK_RUN_DIR, 0755);
    mkdir(PADDOCK_STATE_DIR, 0700);
    lock = open(PADDOCK_STATE_DIR "/daemon", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return text_fail(error, -errno, "cannot write to " PADDOCK_STATE_DIR ": %m");
    if (lockf(lock, F_TLOCK, 0) < 0)
        return text_fail(error, -errno, "another paddockd is running");
    return 0;
}

static int prepare_process(char **error)
{
    struct rlimit files;
    sigset_t blocked;

    if (geteuid() != 0)
        return text_fail(error, -EPERM, "only root can run the daemon");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return -errno;
    umask(022);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    /* The kernel reaps the brokers. */
    signal(SIGCHLD, SIG_IGN);
    return chdir("/") < 0 ? -errno : claim_state(error);
}

/* The counter goes with /run, so this joins one boot's chain to the next. */
#define LAST_LINK_FILE PADDOCK_DATA_DIR "/chain"

static void save_last_link(void)
{
    CLEANUP(fclosep) FILE *file = fopen(LAST_LINK_FILE, "we");
    char text[SD_ID128_STRING_MAX];
    struct counter counter;
    sd_id128_t boot;

    if (file && counter_peek(&counter) == 0 && sd_id128_get_boot(&boot) >= 0)
        fprintf(file, "%s %" PRIu64 " %s", sd_id128_to_string(boot, text), counter.chained,
                counter.chain);
}

static const char *read_last_link(char *text, size_t size)
{
    return process_read(AT_FDCWD, LAST_LINK_FILE, text, size) > 0 ? text : NULL;
}

static int serve(sd_event *event, char **error)
{
    char previous[128];
    struct watch *rounds = NULL, *rescue = NULL;
    int result;

    if ((result = sd_event_add_signal(event, NULL, SIGTERM, NULL, NULL)) < 0 ||
        (result = sd_event_add_signal(event, NULL, SIGINT, NULL, NULL)) < 0)
        return result;
    audit_record(AUDIT_DAEMON_START,
                 AUDIT_FIELDS({"VERSION", PADDOCK_VERSION},
                              {"PREVIOUS", read_last_link(previous, sizeof(previous))}),
                 "paddockd " PADDOCK_VERSION " started");
    if ((result = policy_watch_start(event)) >= 0 && (result = listener_open(event, error)) >= 0 &&
        (result = watch_start(event, WATCH_RESCUE, &rescue, error)) >= 0 &&
        (result = watch_start(event, WATCH_ROUNDS, &rounds, error)) >= 0) {
        brokers_resume(event);
        sd_notify(true, "READY=1");
        result = sd_event_loop(event);
    }
    watch_free(rounds);
    listener_close();
    brokers_release();
    policy_watch_stop();
    refusals_flush();
    audit_record(AUDIT_DAEMON_STOP, NULL, "paddockd stopped; running commands go on");
    save_last_link();
    watch_free(rescue);
    return result;
}

int main(int argc, char **argv)
{
    CLEANUP(sd_event_unrefp) sd_event *event = NULL;
    CLEANUP(freep) char *error = NULL;
    int result;

    if (argc == 3 && streq(argv[1], BROKER_OPTION))
        return broker_run((uid_t)strtoul(argv[2], NULL, 10));
    if (argc == 2 && streq(argv[1], "--version"))
        return puts("paddockd " PADDOCK_VERSION) < 0;
    if (argc == 2 && streq(argv[1], "--help"))
        return fputs(usage, stdout) < 0;
    if (argc > 1) {
        fputs(usage, stderr);
        return 2;
    }
    if ((result = prepare_process(&error)) < 0 || (result = sd_event_default(&event)) < 0 ||
        (result = serve(event, &error)) < 0) {
        fprintf(stderr, "paddockd: %s\n", error ? error : strerror(-result));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
