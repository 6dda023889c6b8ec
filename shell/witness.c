#include "shell/witness.h"

#include "agent/lib/process.h"
#include "agent/lib/rate.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#define PATIENCE_MS 500

/* A signalfd gives the signals of whichever process reads it. It ends when the shell does. */
static _Noreturn void stand_by(int channel, int signals)
{
    struct pollfd sources[] = {{channel, POLLIN}, {signals, POLLIN}};
    struct signalfd_siginfo received;

    prctl(PR_SET_NAME, "paddock-witness");
    setsid();
    process_close_others(0, (int[]){channel, signals}, 2);
    while (TEMP_FAILURE_RETRY(poll(sources, COUNT(sources), -1)) > 0 && !sources[0].revents &&
           read(signals, &received, sizeof(received)) > 0)
        if (received.ssi_pid == 1)
            send(channel, &(unsigned char){received.ssi_signo}, 1, MSG_DONTWAIT);
    _exit(EXIT_SUCCESS);
}

/* Without a witness, the shell passes every signal on. */
void witness_start(struct witness *witness, int signals)
{
    int ends[2];

    if (!getenv("INVOCATION_ID") || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    if (fork() == 0)
        stand_by(ends[1], signals);
    close(ends[1]);
    witness->channel = ends[0];
}

/* Under the account's limits the shell gets it twice: as the main process, and with its scope. */
bool witness_saw(struct witness *witness, int number)
{
    struct pollfd input = {witness->channel, POLLIN};
    unsigned char seen;

    while (witness->channel >= 0) {
        bool is_fresh =
            witness->seen_at[number] + PATIENCE_MS * (SECOND / 1000) > clock_now(CLOCK_MONOTONIC);

        if (poll(&input, 1, is_fresh ? 0 : PATIENCE_MS) <= 0 || read(input.fd, &seen, 1) != 1)
            return is_fresh;
        witness->seen_at[seen % NSIG] = clock_now(CLOCK_MONOTONIC);
    }
    return false;
}
