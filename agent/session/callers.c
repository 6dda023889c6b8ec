#include "agent/session/callers.h"

#include "agent/lib/recorder_protocol.h"
#include "agent/session/link.h"

#include <poll.h>

#define ANSWER_MAX 8192
#define PATIENCE_MS 1000

static bool ask(int inspector, const struct wire_message *job, struct wire_message *answer)
{
    CLEANUP(wire_clear) struct wire_message question = WIRE_MESSAGE(RECORDER_CALLER);
    const char *process = wire_get(job, FIELD_CALLER);

    wire_add(&question, RECORDER_PROCESS, process);
    wire_add(&question, RECORDER_COMMAND_ID, wire_next(job, FIELD_CALLER, process));
    return wire_send(inspector, &question) == 0 &&
           poll(&(struct pollfd){inspector, POLLIN}, 1, PATIENCE_MS) > 0 &&
           wire_receive(inspector, answer, ANSWER_MAX) == 0;
}

/* The connection may be to an inspector that has ended since. */
void callers_note(struct sandbox_plan *sandbox, const struct wire_message *job,
                  struct wire_message *verdict)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};

    if (!sandbox || !wire_get(job, FIELD_CALLER))
        return;
    if (sandbox->inspector >= 0 && poll(&(struct pollfd){sandbox->inspector, POLLIN}, 1, 0) != 0)
        closep(&sandbox->inspector);
    if (sandbox->inspector < 0)
        sandbox->inspector = link_ask_for_fd(&WIRE_MESSAGE(ASK_INSPECTOR), NULL);
    if (sandbox->inspector >= 0 && ask(sandbox->inspector, job, &answer))
        wire_add(verdict, FIELD_SESSION, wire_get(&answer, RECORDER_SESSION));
    else
        closep(&sandbox->inspector);
}
