#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/root/broker/run.h"
#include "agent/root/daemon/daemon.h"
#include "agent/root/daemon/helpers.h"
#include "agent/root/link/brokers.h"
#include "agent/root/link/listener.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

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

static const char *read_last_link(char *text, size_t size)
{
    return process_read(AT_FDCWD, PADDOCK_LAST_LINK, text, size) > 0 ? text : NULL;
}

static int on_log_away(sd_event_source *source, int fd, uint32_t events, void *data)
{
    audit_start_log(STDERR_FILENO);
    return 0;
}

/* A channel keeps paddock-log running, and is ready for as long as that is away. */
static int keep_log(sd_event *event, sd_event_source **source, char **error)
{
    int channel = audit_open_channel(NULL, 0), result = channel;

    if (channel < 0 || (result = sd_event_add_io(event, source, channel, 0, on_log_away, NULL)) < 0)
        return text_fail(error, result, "cannot reach paddock-log: %m");
    return sd_event_source_set_ratelimit(*source, SECOND / 10, 1);
}

static int serve(sd_event *event, char **error)
{
    CLEANUP(sd_event_source_unrefp) sd_event_source *log = NULL;
    char previous[128];
    int result;

    if ((result = sd_event_add_signal(event, NULL, SIGTERM, NULL, NULL)) < 0 ||
        (result = sd_event_add_signal(event, NULL, SIGINT, NULL, NULL)) < 0)
        return result;
    brokers_init(event, accounts_note_end, event);
    audit_record(AUDIT_DAEMON_START,
                 AUDIT_FIELDS({"VERSION", PADDOCK_VERSION},
                              {"PREVIOUS", read_last_link(previous, sizeof(previous))}),
                 "paddockd " PADDOCK_VERSION " started");
    if ((result = keep_log(event, &log, error)) >= 0 && (result = policy_watch_start(event)) >= 0 &&
        (result = listener_open(event, PADDOCK_RUN_DIR, accounts_pass, event, error)) >= 0 &&
        (result = helpers_start(event, error)) >= 0) {
        accounts_resume();
        sd_notify(true, "READY=1");
        result = sd_event_loop(event);
    }
    helpers_stop();
    listener_close();
    brokers_release();
    refusals_flush();
    audit_record(AUDIT_DAEMON_STOP, NULL, "paddockd stopped; running commands go on");
    return result;
}

int main(int argc, char **argv)
{
    CLEANUP(sd_event_unrefp) sd_event *event = NULL;
    CLEANUP(freep) char *error = NULL;
    int result;

    if (argc >= 3 && streq(argv[1], BROKER_OPTION))
        return broker_run((uid_t)strtoul(argv[2], NULL, 10), argv[3]);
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
