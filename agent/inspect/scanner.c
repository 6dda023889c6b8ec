/*
 * The watcher sends FIND. The scanner sends each STRAY and then DONE. After a STRAY it waits for
 * NEXT, and until then answers EXCUSED with a number.
 */
#include "agent/inspect/scanner.h"

#include "agent/lib/message.h"
#include "agent/lib/spawn.h"

#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define PARENT_FD 3
#define LENGTH_MAX ((size_t)2 * PATH_MAX)

#define FIND WIRE_STATUS
#define STRAY WIRE_NOTICE
#define EXCUSED WIRE_WHY
#define NEXT WIRE_START

#define PROCESS WIRE_INSIDE
#define PARENT WIRE_RUSER
#define START WIRE_NUMBER
#define UNIT WIRE_SERVICE

int scanner_report(int watcher, const struct stray *stray)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(STRAY);
    char start[24];

    snprintf(start, sizeof(start), "%llu", stray->start);
    wire_add_fd(&message, stray->directory);
    wire_add_number(&message, PROCESS, stray->pid);
    wire_add_number(&message, PARENT, stray->parent);
    wire_add(&message, START, start);
    wire_add(&message, WIRE_PROGRAM, stray->program);
    wire_add(&message, UNIT, stray->unit);
    return wire_send(watcher, &message);
}

static void report(const struct stray *stray, void *data)
{
    for (int result = scanner_report(PARENT_FD, stray); result == 0;) {
        CLEANUP(wire_clear) struct wire_message message = {0};

        if (wire_receive(PARENT_FD, &message, LENGTH_MAX) < 0)
            break;
        if (message.header.type == NEXT)
            return;
        result = wire_send_number(PARENT_FD, WIRE_DONE,
                                  strays_is_excused(stray, wire_get(&message, WIRE_TEXT)));
        /* Reading the journal takes a megabyte that free() would keep. */
        malloc_trim(0);
    }
    _exit(EXIT_FAILURE);
}

static int run(void *user)
{
    int result = prctl(PR_SET_NAME, "paddock-scan") < 0
                     ? -errno
                     : confinement_enter_scanner(*(struct confinement_ids *)user);

    if (result < 0)
        warnx("its scanner cannot confine itself: %s", strerror(-result));
    while (result == 0) {
        CLEANUP(wire_clear) struct wire_message request = {0};

        if ((result = wire_receive(PARENT_FD, &request, 0)) == 0) {
            strays_find(request.header.account, report, NULL);
            result = wire_send_text(PARENT_FD, WIRE_DONE, NULL);
        }
    }
    return EXIT_FAILURE;
}

int scanner_start(struct confinement_ids user)
{
    CLEANUP(closep) int theirs = -1;
    CLEANUP(closep) int ours = spawn_channel(&theirs);
    pid_t child;

    if (ours < 0)
        return ours;
    child = spawn(&(struct spawn){
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, theirs),
        .call = run,
        .data = &user,
    });
    return child < 0 ? child : take_fd(&ours);
}

/* Not exit(), whose handlers may need calls that the watcher's filter refuses. */
static void insist(bool holds)
{
    if (!holds) {
        warnx("its scanner has failed");
        _exit(EXIT_FAILURE);
    }
}

static struct stray read_stray(const struct wire_message *message)
{
    struct stray stray = {
        .directory = message->fds[0],
        .pid = wire_number(wire_get(message, PROCESS)),
        .parent = wire_number(wire_get(message, PARENT)),
        .program = wire_get(message, WIRE_PROGRAM),
        .unit = wire_get(message, UNIT),
    };

    insist(message->header.type == STRAY && message->n_fds == 1 && stray.pid > 0 &&
           stray.parent >= 0 && stray.program && wire_get(message, START));
    stray.start = strtoull(wire_get(message, START), NULL, 10);
    return stray;
}

void scanner_find(int scanner, uid_t uid, strays_visit_fn *visit, void *data)
{
    struct wire_message request = WIRE_MESSAGE(FIND);

    request.header.account = uid;
    insist(wire_send(scanner, &request) == 0);
    for (;;) {
        CLEANUP(wire_clear) struct wire_message message = {0};
        struct stray stray;
        struct stat process;

        insist(wire_receive(scanner, &message, LENGTH_MAX) == 0);
        if (message.header.type == WIRE_DONE)
            return;
        stray = read_stray(&message);
        if (fstat(stray.directory, &process) == 0 && process.st_uid == uid)
            visit(&stray, data);
        insist(wire_send_text(scanner, NEXT, NULL) == 0);
    }
}

bool scanner_is_excused(int scanner, const char *account)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};

    insist(wire_send_text(scanner, EXCUSED, account) == 0 &&
           wire_receive(scanner, &answer, LENGTH_MAX) == 0);
    return wire_number(wire_get(&answer, WIRE_NUMBER)) == 1;
}
