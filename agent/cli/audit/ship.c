#include "agent/cli/audit/ship.h"

#include "agent/cli/audit/cursor_file.h"
#include "agent/cli/audit/print.h"
#include "agent/cli/audit/shipped.h"
#include "agent/cli/audit/unread.h"
#include "agent/lib/text.h"

#include <signal.h>

#define RECORDS_PER_SAVE 10000

struct shipment {
    const struct cli_call *call;
    const struct reader_query *filter;
    struct cursor_file cursor;
    struct list unread;
    bool has_printed, told_of_damage;
    char *error;
};

static volatile sig_atomic_t ending_signal;

static void shipment_done(struct shipment *shipment)
{
    cursor_file_close(&shipment->cursor);
    list_clear(&shipment->unread);
    free(shipment->error);
}

static void note_signal(int number)
{
    ending_signal = number;
}

/* The first signal lets the cursor be saved. A second one ends the process at once. */
static void put_off_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    const struct sigaction action = {.sa_handler = note_signal,
                                     .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    struct sigaction before;

    for (size_t i = 0; i < COUNT(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

/* The output is safe before the cursor moves, so that a crash repeats records and loses none. */
static int save(struct shipment *shipment)
{
    if (json_equal(shipment->cursor.state, shipment->cursor.saved))
        return 0;
    if (fflush(stdout) != 0 || (fsync(STDOUT_FILENO) < 0 && errno != EINVAL && errno != EROFS))
        return text_fail(&shipment->error, -errno, "cannot write the records: %m");
    return cursor_file_save(&shipment->cursor, &shipment->error);
}

static int print_new(struct shipment *shipment, struct reader *reader)
{
    json_t *shipped = reader_group(shipment->cursor.state, "shipped");

    for (size_t count = 1; !ending_signal; count++) {
        json_auto_t *record = NULL;
        int result = reader_next(reader, &record);

        if (result == 0)
            break;
        if (result < 0) {
            if (save(shipment) == 0)
                shipment->error = text_format("cannot read the records: %s", strerror(-result));
            return result;
        }
        if (!shipped_before(shipped, record) && reader_is_wanted(shipment->filter, record)) {
            if ((result = audit_print(shipment->call, record, !shipment->has_printed)) < 0)
                return result;
            shipment->has_printed = true;
        }
        if (count % RECORDS_PER_SAVE == 0 && (result = save(shipment)) < 0)
            return result;
    }
    return save(shipment);
}

/* The reader has no filter, which would leave a hole among the numbers for each record left out. */
static int ship_once(struct shipment *shipment)
{
    const struct reader_query query = {.directory = shipment->call->directory,
                                       .position = shipment->cursor.state,
                                       .until = UINT64_MAX};
    CLEANUP(reader_freep) struct reader *reader = NULL;
    int result = reader_open(&query, &reader, &shipment->error);

    if (result < 0)
        return result;
    if (!unread_tell(query.directory, reader, &shipment->unread))
        return text_fail(&shipment->error, -EACCES,
                         "the cursor stays where it is until those files can be read");
    result = print_new(shipment, reader);
    if (!shipment->told_of_damage)
        shipment->told_of_damage = unread_tell_of_damage(reader);
    return result;
}

int audit_ship(const struct cli_call *call, const struct reader_query *filter)
{
    static char buffer[1 << 20];
    CLEANUP(shipment_done) struct shipment shipment = {call, filter, CURSOR_FILE_CLOSED};
    int result = cursor_file_open(&shipment.cursor, call->cursor_file, &shipment.error);

    /* A line is one write, so a call that is killed leaves no half for the next to continue. */
    setvbuf(stdout, buffer, _IOLBF, sizeof(buffer));
    put_off_signals();
    while (result == 0 && !ending_signal && (result = ship_once(&shipment)) == 0 && call->follow)
        if (!ending_signal)
            sleep(1);
    if (result < 0)
        return shipment.error ? cli_fail("%s", shipment.error) : CLI_EXIT_FINDING;
    if (ending_signal)
        raise(ending_signal);
    return CLI_EXIT_OK;
}
