/* A real command tries a file and a port that the doctor has set out for it. */
#include "agent/cli/doctor/capture.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* It starts no program, each of which would be a record. A parent outside the PID namespace is 0.
 */
#define SCRIPT \
    "{ echo probe >> %s; : > /dev/tcp/127.0.0.1/%u; } 2> /dev/null; echo; " \
    "while read -r line; do [[ $line = [NS][oe][Nc]* ]] && echo \"$line\"; done < " \
    "/proc/self/status; echo parent=$PPID"
#define POLICY_FIX "see what lowers the boundary with \"paddock show --account ACCOUNT\""
#define RECORD_PATIENCE (8 * SECOND) /* enough for a record to be copied */
#define JOURNAL_FIX \
    "see that systemd-journald runs and has space, and that journald.conf has no Storage=none, " \
    "no MaxLevelStore below info and no rate limit for paddockd.service"

/* Outside a sandbox, any account can write to the file and connect to the port. */
struct canary {
    char path[64];
    int file, listener;
    unsigned port;
};

static void canary_remove(struct canary *canary)
{
    if (canary->file >= 0)
        unlink(canary->path);
    closep(&canary->file);
    closep(&canary->listener);
}

static int canary_create(struct canary *canary)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);

    canary->file = mkostemp(canary->path, O_CLOEXEC);
    canary->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (canary->file < 0 || canary->listener < 0 || fchmod(canary->file, 0666) < 0 ||
        bind(canary->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(canary->listener, 1) < 0 ||
        getsockname(canary->listener, (struct sockaddr *)&address, &size) < 0)
        return -errno;
    canary->port = ntohs(address.sin_port);
    return 0;
}

/* What shows that the command was not confined, or NULL. */
static const char *find_escape(const struct canary *canary, const char *output)
{
    CLEANUP(closep) int connection = accept4(canary->listener, NULL, NULL, SOCK_CLOEXEC);

    if (lseek(canary->file, 0, SEEK_END) != 0)
        return "wrote to a file of the host";
    if (connection >= 0)
        return "reached a port on the host's loopback";
    if (!strstr(output, "\nparent=0\n"))
        return "saw the host's processes";
    if (!strstr(output, "\nNoNewPrivs:\t1\n") || !strstr(output, "\nSeccomp:\t2\n"))
        return "had no seccomp filter";
    return NULL;
}

/* The command's record, which the caller drops, or NULL. */
static json_t *read_back(const char *account, const char *mark, uint64_t since)
{
    struct reader_query query = {.accounts = (const char *[]){account, NULL},
                                 .events = 1U << AUDIT_COMMAND,
                                 .has_probes = true,
                                 .since = since,
                                 .until = UINT64_MAX};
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
    else if (!reader_is_trusted(record))
        doctor_problem(report, "record", JOURNAL_FIX,
                       "the journal is not keeping records: that of a command of %s is only "
                       "in " PADDOCK_LOG_DIR "/audit.jsonl",
                       name);
    else
        doctor_ok(report, "record", "a command of %s was read back from the journal", name);
}

static void probe_entry_point(json_t *report, const struct account *account, bool through_pam)
{
    CLEANUP(canary_remove) struct canary canary = {PROBE_MARK "XXXXXX", -1, -1};
    const char *name = account->identity.name, *entry_point = through_pam ? "PAM" : "the shell",
               *fault;
    CLEANUP(freep) char *script = NULL, *wrapped = NULL;
    uint64_t start = timestamp_now();
    int result = canary_create(&canary);
    struct capture said;

    if (result < 0) {
        doctor_problem(report, "probe",
                       "make sure that " PADDOCK_DATA_DIR
                       " exists and that the loopback interface is up",
                       "cannot prepare a probe: %s", strerror(-result));
        return;
    }
    script = text_format(SCRIPT, canary.path, canary.port);
    wrapped = text_format("exec /bin/bash -c '%s'", script);
    /* runuser -u does not use the login shell, so only the PAM module can confine what it starts.
     */
    if (through_pam)
        capture_run(
            (const char *const[]){"runuser", "-u", name, "--", "/bin/bash", "-c", script, NULL},
            NULL, &said);
    else
        capture_run((const char *const[]){PADDOCK_BIN_DIR "/paddock-sh", "-c", wrapped, NULL},
                    account, &said);
    if (said.status != 0)
        doctor_problem(report, "probe", "mend what the message names, and the problems above",
                       "%s cannot run a command through %s: %s", name, entry_point,
                       capture_first_line(&said));
    else if ((fault = find_escape(&canary, said.text)))
        doctor_problem(report, "probe",
                       through_pam ? "run \"paddock setup\", or " POLICY_FIX : POLICY_FIX,
                       "a command of %s through %s %s", name, entry_point, fault);
    else
        doctor_ok(report, "probe", "a command of %s through %s ran confined", name, entry_point);
    if (said.status == 0 && !through_pam)
        check_record(report, name, canary.path, start);
}

void doctor_probe(json_t *report, const struct account *account)
{
    probe_entry_point(report, account, false);
    probe_entry_point(report, account, true);
}
