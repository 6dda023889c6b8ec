#include "agent/lib/environment.h"
#include "agent/lib/message.h"
#include "tests/unit/unit.h"

#include <sys/socket.h>

struct pair {
    int ends[2];
};

static void pair_done(struct pair *pair)
{
    closep(&pair->ends[0]);
    closep(&pair->ends[1]);
}

static struct pair make_pair(void)
{
    struct pair pair = {{-1, -1}};

    CU_ASSERT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.ends) == 0);
    return pair;
}

static void a_large_message_passes_in_pieces(void)
{
    CLEANUP(wire_clear) struct wire_message sent = WIRE_MESSAGE(WIRE_COMMAND), received = {0};
    CLEANUP(pair_done) struct pair pair = make_pair();
    int rounds = 0, count = 0, result;

    for (int i = 0; i < 200000; i++)
        wire_add_number(&sent, i % 2 ? WIRE_NUMBER : '?', i);
    wire_add_fd(&sent, STDERR_FILENO);
    do {
        wire_send(pair.ends[0], &sent);
        rounds++;
    } while ((result = wire_receive(pair.ends[1], &received, WIRE_LENGTH_MAX)) == -EAGAIN);
    CU_ASSERT(result == 0 && rounds > 1 && received.n_fds == 1);
    WIRE_EACH (number, &received, WIRE_NUMBER)
        count += wire_number(number) == 2 * count + 1;
    CU_ASSERT(count == 100000);
}

static int receive(struct wire_header header, const char *fields, size_t length)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    CLEANUP(pair_done) struct pair pair = make_pair();

    CU_ASSERT(write(pair.ends[0], &header, sizeof(header)) > 0);
    CU_ASSERT(write(pair.ends[0], fields, length) >= 0);
    closep(&pair.ends[0]);
    return wire_receive(pair.ends[1], &message, 8);
}

static void a_bad_message_is_refused(void)
{
    CU_ASSERT(receive((struct wire_header){1, 1, 0, 3}, "Ax", 3) == 0);
    CU_ASSERT(receive((struct wire_header){2, 1, 0, 3}, "Ax", 3) == -EPROTONOSUPPORT);
    CU_ASSERT(receive((struct wire_header){1, 1, 0, 9}, "Ax", 3) == -EMSGSIZE);
    CU_ASSERT(receive((struct wire_header){1, 1, 0, 2}, "Ax", 2) == -EBADMSG);
    CU_ASSERT(receive((struct wire_header){1, 1, 0, 4}, "Ax", 3) == -ECONNRESET);
}

static void numbers_are_strict(void)
{
    static const char *const bad[] = {NULL, "", "-1", "+1", " 1", "1x", "2147483648"};

    CU_ASSERT(wire_number("2147483647") == 2147483647);
    for (size_t i = 0; i < COUNT(bad); i++)
        CU_ASSERT(wire_number(bad[i]) == -1);
}

static void rules_remove_every_copy_of_a_variable(void)
{
    static const char *const before[] = {"KEY=1", "KEYS=2", "TMPDIR=/x", "KEY=3", NULL};
    CLEANUP(wire_clear) struct wire_message rules = {0};
    CLEANUP(freep) const char **after = NULL;

    wire_add(&rules, WIRE_UNSET, "KEY");
    wire_add(&rules, WIRE_VARIABLE, "TMPDIR=/tmp");
    after = environment_apply(&rules, before);
    CU_ASSERT(after && streq(after[0], "KEYS=2") && streq(after[1], "TMPDIR=/tmp") && !after[2]);
}

CU_TestInfo unit_tests[] = {
    {"a large message passes in pieces", a_large_message_passes_in_pieces},
    {"a bad message is refused", a_bad_message_is_refused},
    {"numbers are strict", numbers_are_strict},
    {"rules remove every copy of a variable", rules_remove_every_copy_of_a_variable},
    CU_TEST_INFO_NULL,
};
