#include "agent/inspect/verdicts.h"

#include "agent/inspect/notify.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define CALLS_MAX 256
#define ANSWER_MAX (1 << 20)

static struct call {
    struct wire_message message;
    struct exec_report report;
    int broker, process;
    bool is_allowed;
} calls[CALLS_MAX];
static size_t n_calls;

/* Python goes on along the PATH after a refusal, and would have the approver asked again. */
static char *last_refused;
static uint64_t refused_at;

static char *describe(const struct exec_report *report)
{
    return text_format("%d %s", report->process, report->arguments);
}

static void end(struct call *call)
{
    if (!call->is_allowed) {
        free(last_refused);
        last_refused = describe(&call->report);
        refused_at = clock_now(CLOCK_MONOTONIC);
        notify_answer(call->report.listener, call->report.id, -EPERM);
    }
    closep(&call->broker);
    closep(&call->process);
    wire_clear(&call->message);
    *call = calls[--n_calls];
}

void verdicts_ask(uid_t account, struct wire_message *message, const struct exec_report *report)
{
    static const struct sockaddr_un address = {AF_UNIX, PADDOCK_SOCKET};
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(WIRE_CALL);
    CLEANUP(freep) char *name = describe(report);
    struct call *call = &calls[n_calls];

    if (n_calls == CALLS_MAX || (last_refused && streq(name, last_refused) &&
                                 clock_now(CLOCK_MONOTONIC) < refused_at + SECOND)) {
        notify_answer(report->listener, report->id, -EPERM);
        return;
    }
    n_calls++;
    *call = (struct call){*message, *report, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
                          (int)syscall(SYS_pidfd_open, report->process, 0)};
    *message = (struct wire_message){0};
    request.header.account = account;
    wire_add_number(&request, WIRE_NUMBER, report->process);
    WIRE_EACH (word, &call->message, EXEC_REPORT_WORD)
        wire_add(&request, WIRE_ARGUMENT, word);
    if (call->process < 0 ||
        connect(call->broker, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        wire_send(call->broker, &request) < 0)
        end(call);
}

/* Gives false once the call is done with. */
static bool take_answer(struct call *call, verdicts_allow_fn *allow, const char *account)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};

    if (wire_receive(call->broker, &answer, ANSWER_MAX) < 0 || call->is_allowed)
        return false;
    call->is_allowed = answer.header.type == WIRE_DONE;
    if (call->is_allowed) {
        allow(account, &call->report);
        wire_clear(&call->message);
    }
    return call->is_allowed || answer.header.type == WIRE_NOTICE;
}

void verdicts_await(int inspector, verdicts_allow_fn *allow, const char *account)
{
    struct pollfd sources[1 + 2 * CALLS_MAX];

    sources[0] = (struct pollfd){inspector, POLLIN};
    while (n_calls > 0 && !sources[0].revents) {
        for (size_t i = 0; i < n_calls; i++) {
            sources[1 + 2 * i] = (struct pollfd){calls[i].broker, POLLIN};
            sources[2 + 2 * i] = (struct pollfd){calls[i].process, POLLIN};
        }
        if (poll(sources, 1 + 2 * n_calls, -1) < 0)
            return;
        for (size_t i = n_calls; i-- > 0;)
            if (sources[2 + 2 * i].revents ||
                (sources[1 + 2 * i].revents && !take_answer(&calls[i], allow, account)))
                end(&calls[i]);
    }
}
