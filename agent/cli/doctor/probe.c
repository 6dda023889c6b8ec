/* A real command tries a file and a port that the doctor has set out for it. */
#include "agent/cli/doctor/capture.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define SCRIPT \
    "{ echo probe >> %s; bash -c ': > /dev/tcp/127.0.0.1/%u'; } 2> /dev/null; echo; " \
    "grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status; readlink /proc/self/ns/pid"
#define POLICY_FIX "see what lowers the boundary with \"paddock show --account ACCOUNT\""
#define RECORD_PATIENCE (8 * TIMESTAMP_SECOND) /* enough for a record to be rescued */
#define JOURNAL_FIX \
    "see that systemd-journald runs and has space, and that journald.conf has no Storage=none, " \
    "no MaxLevelStore below info and no rate limit for paddockd.service"

/* Outside a sandbox, any account can write to the file and connect to the port. */
struct bait {
    char path[64];
    int file, listener;
    unsigned port;
};

static void bait_remove(struct bait *bait)
{
    if (bait->file >= 0)
        unlink(bait->path);
    closep(&bait->file);
    closep(&bait->listener);
}

static int bait_lay(struct bait *bait)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);

    bait->file = mkostemp(bait->path, O_CLOEXEC);
    bait->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bait->file < 0 || bait->listener < 0 || fchmod(bait->file, 0666) < 0 ||
        bind(bait->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(bait->listener, 1) < 0 ||
        getsockname(bait->listener, (struct sockaddr *)&address, &size) < 0)
        return -errno;
    bait->port = ntohs(address.sin_port);
    return 0;
}

/* What shows that the command was not confined, or NULL. */
static const char *breach(const struct bait *bait, const char *output)
{
    CLEANUP(closep) int connection = accept4(bait->listener, NULL, NULL, SOCK_CLOEXEC);
    char own_namespace[64] = "";

    if (lseek(bait->file, 0, SEEK_END) != 0)
        return "wrote to a file of the host";
    if (connection >= 0)
        return "reached a port on the host's loopback";
    if (readlink("/proc/self/ns/pid", own_namespace, sizeof(own_namespace) - 1) < 0 ||
        strstr(output, own_namespace))
        return "saw the host's processes";
    if (!strstr(output, "\nNoNewPrivs:\t1\n") || !strstr(output, "\nSeccomp:\t2\n"))
        return "had no seccomp filter";
    return NULL;
}

/* The command's record, which the caller drops, or NULL. */
static json_t *read_back(const char *account, const char *mark, uint64_t since)
{
    struct reader_query query = {
        .account = account, .events = 1U << AUDIT_COMMAND, .since = since, .until = UINT64_MAX};
    uint64_t deadline = timestamp_now() + RECORD_PATIENCE;
    CLEANUP(reader_freep) struct reader *reader = NULL;
    CLEANUP(freep) char *error = NULL;
    int result = reader_open(&query, &reader, &error);

    while (result >= 0 && timestamp_now() < deadline) {
        json_auto_t *record = NULL;

        if ((result = reader_next(reader, &record)) == 0)
            result = reader_wait(reader, 100);
        if (strstr(reader_text(record, "PADDOCK_COMMAND"), mark))
            return json_incref(record);
    }
    return NULL;
}

static void check_record(json_t *report, const char *name, const char *mark, uint64_t since)
{
    json_auto_t *record = read_back(name, mark, since);

    if (!record)
        doctor_problem(report, "record", JOURNAL_FIX "; free space in " PADDOCK_LOG_DIR,
                       "a command of %s left no audit record", name);
    else if (json_object_get(record, "PADDOCK_OVERFLOW"))
        doctor_warning(
            report, "record", "see what it runs with \"paddock audit --account ACCOUNT\"",
            "%s has used up its share of the journal, so its records go to its overflow file",
            name);
    else if (!reader_is_trusted(record))
        doctor_problem(report, "record", JOURNAL_FIX,
                       "the journal is not keeping records: that of a command of %s is only "
                       "in " PADDOCK_LOG_DIR "/audit.jsonl",
                       name);
    else
        doctor_ok(report, "record", "a command of %s was read back from the journal", name);
}

/* runuser -u does not use the login shell, so only the PAM module can confine what it starts. */
static void run_probe(const struct account *account, bool through_pam, const char *script,
                      struct capture *said)
{
    const char *const by_pam[] = {"runuser", "-u", account->identity.name, "--", "/bin/sh", "-c",
                                  script,    NULL};
    const char *const by_shell[] = {PADDOCK_BIN_DIR "/paddock-sh", "-c", script, NULL};

    capture_run(through_pam ? by_pam : by_shell, through_pam ? NULL : account, said);
}

static void probe_door(json_t *report, const struct account *account, bool through_pam)
{
    CLEANUP(bait_remove) struct bait bait = {PADDOCK_DATA_DIR "/doctor-XXXXXX", -1, -1};
    const char *name = account->identity.name, *door = through_pam ? "PAM" : "the shell", *fault;
    CLEANUP(freep) char *script = NULL;
    uint64_t start = timestamp_now();
    int result = bait_lay(&bait);
    struct capture said;

    if (result < 0 || !(script = text_format(SCRIPT, bait.path, bait.port))) {
        doctor_problem(report, "probe",
                       "make sure that " PADDOCK_DATA_DIR
                       " exists and that the loopback interface is up",
                       "cannot prepare a probe: %s", strerror(result < 0 ? -result : ENOMEM));
        return;
    }
    run_probe(account, through_pam, script, &said);
    if (said.status != 0)
        doctor_problem(report, "probe", "mend what the message names, and the problems above",
                       "%s cannot run a command through %s: %s", name, door,
                       capture_first_line(&said));
    else if ((fault = breach(&bait, said.text)))
        doctor_problem(report, "probe",
                       through_pam ? "run \"paddock setup\", or " POLICY_FIX : POLICY_FIX,
                       "a command of %s through %s %s", name, door, fault);
    else
        doctor_ok(report, "probe", "a command of %s through %s ran confined", name, door);
    if (said.status == 0 && !through_pam)
        check_record(report, name, bait.path, start);
}

void doctor_probe(json_t *report, const struct account *account)
{
    probe_door(report, account, false);
    probe_door(report, account, true);
}
