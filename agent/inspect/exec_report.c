#include "agent/inspect/exec_report.h"

#include "agent/inspect/exec_arguments.h"

#include <inttypes.h>

/* Quoting and redaction make a text at most seven times as long. The words may come
 * too, and the rest is for the paths. */
#define LENGTH_MAX ((size_t)10 * EXEC_ARGV_BYTES + EXEC_ARGV_BYTES / 2)

#define ID WIRE_NUMBER
#define SESSION WIRE_SERVICE
#define POLICY WIRE_TEXT
#define PROCESS WIRE_INSIDE
#define PARENT WIRE_RUSER
#define OMITTED WIRE_UNSET
#define COMMAND_ID WIRE_RHOST
#define USER WIRE_TERMINAL
#define PROBE WIRE_FROM_HOME

int exec_report_send(int fd, const struct exec_report *report)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(WIRE_EXEC);
    char id[24];

    snprintf(id, sizeof(id), "%" PRIu64, report->id);
    wire_add_fd(&message, report->listener);
    wire_add(&message, ID, id);
    wire_add(&message, SESSION, report->session);
    wire_add(&message, POLICY, report->policy);
    wire_add_number(&message, PROCESS, report->process);
    wire_add_number(&message, PARENT, report->parent);
    wire_add_number(&message, OMITTED, report->n_omitted);
    wire_add_bits(&message, USER, report->uid);
    wire_add(&message, COMMAND_ID, report->command_id);
    wire_add(&message, PROBE, report->is_probe ? "" : NULL);
    wire_add(&message, WIRE_DIRECTORY, report->directory);
    wire_add(&message, WIRE_PROGRAM, report->program);
    wire_add(&message, WIRE_ARGUMENT, report->arguments);
    wire_add_all(&message, EXEC_REPORT_WORD, report->words);
    return message.header.length > LENGTH_MAX ? -EMSGSIZE : wire_send(fd, &message);
}

int file_report_send(int fd, const struct file_report *report)
{
    CLEANUP(wire_clear) struct wire_message message = WIRE_MESSAGE(WIRE_NOTICE);

    wire_add(&message, WIRE_ARGUMENT, report->action);
    wire_add(&message, WIRE_DIRECTORY, report->path);
    wire_add(&message, SESSION, report->session);
    wire_add(&message, WIRE_REASON, report->reason);
    wire_add_number(&message, PROCESS, report->process);
    wire_add_number(&message, PARENT, report->parent);
    wire_add_bits(&message, WIRE_NUMBER, report->count);
    wire_add(&message, WIRE_TEXT, report->access);
    wire_add(&message, WIRE_PROGRAM, report->program);
    return wire_send(fd, &message);
}

struct file_report file_report_read(const struct wire_message *message)
{
    return (struct file_report){wire_get(message, WIRE_ARGUMENT),
                                wire_get(message, WIRE_DIRECTORY),
                                wire_get(message, SESSION),
                                wire_get(message, WIRE_REASON),
                                wire_number(wire_get(message, PROCESS)),
                                wire_number(wire_get(message, PARENT)),
                                wire_get_bits(message, WIRE_NUMBER),
                                wire_get(message, WIRE_TEXT),
                                wire_get(message, WIRE_PROGRAM)};
}

int exec_report_send_end(int fd)
{
    return wire_send_text(fd, WIRE_STOP, NULL);
}

int exec_report_receive(int fd, struct wire_message *message, struct exec_report *report)
{
    int result = wire_receive(fd, message, LENGTH_MAX);
    struct exec_report found;

    if (result < 0 || message->header.type == WIRE_STOP)
        return result;
    if (message->header.type == WIRE_NOTICE && wire_get(message, WIRE_ARGUMENT))
        return EXEC_REPORT_FILE;
    if (message->header.type != WIRE_EXEC || message->n_fds != 1 || !wire_get(message, ID))
        return -EBADMSG;
    found = (struct exec_report){
        .listener = message->fds[0],
        .id = strtoull(wire_get(message, ID), NULL, 10),
        .session = wire_get(message, SESSION),
        .policy = wire_get(message, POLICY),
        .directory = wire_get(message, WIRE_DIRECTORY),
        .program = wire_get(message, WIRE_PROGRAM),
        .arguments = wire_get(message, WIRE_ARGUMENT),
        .process = wire_number(wire_get(message, PROCESS)),
        .parent = wire_number(wire_get(message, PARENT)),
        .n_omitted = wire_number(wire_get(message, OMITTED)),
        .uid = wire_get_bits(message, USER),
        .command_id = wire_get(message, COMMAND_ID),
        .is_probe = wire_get(message, PROBE) != NULL,
    };
    if (!found.program || !found.arguments || found.process < 0 || found.parent < 0 ||
        found.n_omitted < 0)
        return -EBADMSG;
    *report = found;
    return 1;
}
