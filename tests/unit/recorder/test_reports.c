/* What the recorder and the watcher accept from a child, whose part the test plays. */
#include "agent/inspect/exec_report.h"
#include "agent/inspect/scanner.h"
#include "agent/lib/spawn.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

static const struct exec_report sound = {
    .id = UINT64_MAX,
    .session = "7",
    .directory = "/work",
    .program = "/usr/bin/true",
    .arguments = "true 'a b'",
    .listener = STDERR_FILENO,
    .process = 12,
    .parent = 11,
    .n_omitted = 3,
};

static int pass(struct exec_report report, struct wire_message *message, struct exec_report *found)
{
    CLEANUP(closep) int child = -1;
    CLEANUP(closep) int parent = spawn_channel(&child);

    wire_clear(message);
    CU_ASSERT(exec_report_send(child, &report) == 0);
    return exec_report_receive(parent, message, found);
}

static void a_report_arrives_whole(void)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    struct exec_report found = {0};

    CU_ASSERT(pass(sound, &message, &found) == 1);
    CU_ASSERT(found.id == UINT64_MAX && !found.policy && found.listener > STDERR_FILENO);
    CU_ASSERT(found.process == 12 && found.parent == 11 && found.n_omitted == 3);
    CU_ASSERT(found.session && streq(found.session, sound.session));
    CU_ASSERT(found.directory && streq(found.directory, sound.directory));
    CU_ASSERT(found.program && streq(found.program, sound.program));
    CU_ASSERT(found.arguments && streq(found.arguments, sound.arguments));
}

static void a_faulty_report_is_refused(void)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    struct exec_report faulty[] = {sound, sound, sound, sound, sound}, found;

    faulty[0].program = faulty[1].arguments = NULL;
    faulty[2].process = faulty[3].parent = faulty[4].n_omitted = -1;
    for (size_t i = 0; i < COUNT(faulty); i++)
        CU_ASSERT(pass(faulty[i], &message, &found) == -EBADMSG);
}

static void a_bare_or_huge_message_is_refused(void)
{
    static const struct {
        struct wire_header header;
        int result;
    } cases[] = {
        {{WIRE_VERSION, WIRE_STOP}, 0},
        {{WIRE_VERSION, WIRE_EXEC}, -EBADMSG},
        {{WIRE_VERSION, WIRE_EXEC, .length = 3 << 20}, -EMSGSIZE},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(wire_clear) struct wire_message message = {0};
        CLEANUP(closep) int child = -1;
        CLEANUP(closep) int parent = spawn_channel(&child);
        struct exec_report found;

        CU_ASSERT(write(child, &cases[i].header, sizeof(cases[i].header)) > 0);
        CU_ASSERT(exec_report_receive(parent, &message, &found) == cases[i].result);
    }
}

static void count(const struct stray *stray, void *visits)
{
    ++*(int *)visits;
}

/* The scanner names this process as a stray of that uid's. */
static int visits_for(uid_t uid)
{
    CLEANUP(closep) int child = -1, self = open("/proc/self", O_RDONLY | O_CLOEXEC);
    CLEANUP(closep) int parent = spawn_channel(&child);
    int visits = 0;

    CU_ASSERT(scanner_report(child, &(struct stray){self, getpid(), getppid(), 1, "test"}) == 0);
    CU_ASSERT(wire_send_text(child, WIRE_DONE, NULL) == 0);
    scanner_find(parent, uid, count, &visits);
    return visits;
}

static void another_users_process_is_no_stray(void)
{
    CU_ASSERT(visits_for(geteuid()) == 1);
    CU_ASSERT(visits_for(geteuid() + 1) == 0);
}

CU_TestInfo unit_tests[] = {
    {"a report arrives whole", a_report_arrives_whole},
    {"a faulty report is refused", a_faulty_report_is_refused},
    {"a bare or huge message is refused", a_bare_or_huge_message_is_refused},
    {"another user's process is no stray", another_users_process_is_no_stray},
    CU_TEST_INFO_NULL,
};
