#include "shell/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

bool job_signal(const struct job_bell *bell, int number)
{
    if (!bell)
        return kill(0, number) == 0;
    /*
     * A group whose leader is outside this PID namespace has no id, and so owns nothing. This comes
     * first, so that a SIGCONT which answers the job's stop also cancels our own.
     */
    if (kill(getpid(), number) < 0)
        return false;
    if (fcntl(bell->rings, F_SETSIG, number) == 0 && fcntl(bell->rings, F_SETFL, O_ASYNC) == 0 &&
        write(bell->pull, "", 1) == 1)
        recv(bell->rings, &(char){0}, 1, MSG_DONTWAIT);
    return true;
}
