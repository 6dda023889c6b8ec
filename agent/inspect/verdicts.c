#include "agent/inspect/verdicts.h"

#include "agent/inspect/holder.h"
#include "agent/inspect/loop.h"
#include "agent/inspect/notify.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#define CALLS_MAX 256
#define ANSWER_MAX (1 << 20)

struct call {
    int listener; /* a copy, or -1 once the call is answered */
    uint64_t id;
    struct exec_report report;
    struct source broker, process;
};

static size_t n_calls;

/* Python goes on along the PATH after a refusal, and would have the approver asked again. */
static char *last_refused;
static uint64_t refused_at;

static char *describe(const struct exec_report *report)
{
    return text_format("%d %s", report->process, report->arguments);
}

static void end(void *data)
{
    struct call *call = data;

    if (call->listener >= 0) {
        free(last_refused);
        last_refused = describe(&call->report);
        refused_at = clock_now(CLOCK_MONOTONIC);
        notify_answer(call->listener, call->id, -EPERM);
    }
    closep(&call->listener);
    loop_close(&call->broker);
    loop_close(&call->process);
    exec_report_clear(&call->report);
    free(call);
    n_calls--;
}

static void on_answer(void *data)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    struct call *call = data;

    if (wire_receive(call->broker.fd, &answer, ANSWER_MAX) < 0 || call->listener < 0 ||
        (answer.header.type != WIRE_DONE && answer.header.type != WIRE_NOTICE)) {
        end(call);
    } else if (answer.header.type == WIRE_DONE) {
        records_release_call(call->listener, call->id, &call->report);
        closep(&call->listener);
        exec_report_clear(&call->report);
    }
}

static int reach_broker(pid_t process, const struct list *words)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(HOLD_CALL), answer = {0};

    wire_add_number(&request, HOLD_PROCESS, process);
    wire_add_all(&request, WIRE_ARGUMENT, (const char *const *)words->items);
    return holder_ask(&request, &answer) < 0 ? -1 : take_fd(&answer.fds[0]);
}

void verdicts_ask(int listener, uint64_t id, struct exec_report *report, const struct list *words)
{
    CLEANUP(freep) char *name = describe(report);
    bool is_repeat = last_refused && streq(name, last_refused) &&
                     clock_now(CLOCK_MONOTONIC) < refused_at + SECOND;
    int copy = is_repeat || n_calls == CALLS_MAX ? -1 : fcntl(listener, F_DUPFD_CLOEXEC, 0);
    struct call *call;

    if (copy < 0) {
        notify_answer(listener, id, -EPERM);
        return;
    }
    n_calls++;
    call = allocate(1, sizeof(*call));
    *call = (struct call){copy, id, *report};
    *report = (struct exec_report){0};
    call->process =
        (struct source){(int)syscall(SYS_pidfd_open, call->report.process, 0), end, call};
    call->broker = (struct source){reach_broker(call->report.process, words), on_answer, call};
    if (loop_await(&call->process, EPOLLIN) < 0 || loop_await(&call->broker, EPOLLIN) < 0)
        end(call);
}
