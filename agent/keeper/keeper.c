#include "agent/keeper/keeper.h"

#include "agent/base/paths.h"
#include "agent/base/text.h"
#include "agent/keeper/approvals.h"
#include "agent/keeper/connection.h"
#include "agent/keeper/ledger.h"
#include "agent/keeper/run.h"
#include "agent/keeper/site.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/prctl.h>

#define IDLE_AFTER (5 * SECOND)
#define TIMER_ACCURACY (SECOND / 50)

uint64_t keeper_now(const struct keeper *keeper)
{
    uint64_t now = 0;

    sd_event_now(keeper->event, CLOCK_MONOTONIC, &now);
    return now;
}

int keeper_set_timer(struct keeper *keeper, sd_event_source **timer, uint64_t delay,
                     sd_event_time_handler_t handler, void *data)
{
    uint64_t when = keeper_now(keeper) + delay;
    int result;

    if (!*timer)
        return sd_event_add_time(keeper->event, timer, CLOCK_MONOTONIC, when, TIMER_ACCURACY,
                                 handler, data);
    result = sd_event_source_set_time(*timer, when);
    return result < 0 ? result : sd_event_source_set_enabled(*timer, SD_EVENT_ONESHOT);
}

void keeper_log(const struct keeper *keeper, const char *format, ...)
{
    CLEANUP(freep) char *text = NULL, *safe = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    safe = text_escape(text ? text : format);
    fprintf(stderr, "paddockd: %s: %s\n", identity_name(keeper), safe ? safe : format);
}

static bool is_idle(const struct keeper *keeper)
{
    return keeper->n_connections == 0 && !keeper->site && !approvals_have_grants(keeper);
}

static int on_idle(sd_event_source *source, uint64_t now, void *data)
{
    struct keeper *keeper = data;

    if (is_idle(keeper))
        send(KEEPER_CONTROL_FD, &keeper->n_received, sizeof(keeper->n_received), MSG_NOSIGNAL);
    return 0;
}

/* From here on a successor may take the sandbox, so nothing new may start. */
static void step_down(struct keeper *keeper)
{
    approvals_withdraw_all(keeper);
    launch_dismiss(&keeper->spare_monitor);
    site_hand_over(keeper);
    flock(keeper->state, LOCK_UN);
    closep(&keeper->state);
}

static int on_review(sd_event_source *source, void *data)
{
    struct keeper *keeper = data;

    if (keeper->state >= 0 && !connection_any_unread(keeper))
        step_down(keeper);
    if (keeper->state < 0 && keeper->n_connections == 0 && !keeper->egress_lingers)
        return sd_event_exit(keeper->event, 0);
    return 0;
}

void keeper_review(struct keeper *keeper)
{
    if (!keeper->control)
        sd_event_add_defer(keeper->event, NULL, on_review, keeper);
    else if (is_idle(keeper))
        keeper_set_timer(keeper, &keeper->idle, IDLE_AFTER, on_idle, keeper);
}

static int on_control(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    struct keeper *keeper = data;
    int result = wire_receive(fd, &message, 0);

    if (result == -EAGAIN)
        return 0;
    if (result < 0 && result != -EMFILE) {
        keeper->control = sd_event_source_disable_unref(keeper->control);
    } else if (result == 0 && message.n_fds == 0) {
        site_upkeep(keeper);
    } else {
        keeper->n_received++;
        if (result == 0)
            connection_accept(keeper, take_fd(&message.fds[0]));
        else
            ledger_refusal_in_flood(keeper, "the account's keeper is out of file descriptors");
    }
    keeper_review(keeper);
    return 0;
}

/* Waits for a predecessor to step down. */
static int lock_state(struct keeper *keeper)
{
    char path[64];

    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u", keeper->uid);
    mkdir(path, 0700);
    keeper->state = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return keeper->state < 0 || flock(keeper->state, LOCK_EX) < 0 ? -errno : 0;
}

static int start(struct keeper *keeper)
{
    CLEANUP(freep) char *error = NULL;
    sigset_t blocked;
    int result;

    prctl(PR_SET_NAME, "paddock-keeper");
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    if (sigprocmask(SIG_SETMASK, &blocked, NULL) < 0 ||
        fcntl(KEEPER_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return -errno;
    if ((result = lock_state(keeper)) < 0 || (result = sd_event_new(&keeper->event)) < 0 ||
        (result = ledger_new(keeper)) < 0 || (result = approvals_new(keeper)) < 0 ||
        (result = sd_event_add_io(keeper->event, &keeper->control, KEEPER_CONTROL_FD, EPOLLIN,
                                  on_control, keeper)) < 0)
        return result;
    if (identity_refresh(keeper, &error) < 0 || site_adopt(keeper, &error) < 0)
        keeper_log(keeper, "%s", error ? error : "out of memory");
    keeper_review(keeper);
    return 0;
}

int keeper_run(uid_t uid)
{
    struct keeper keeper = {.uid = uid, .state = -1};
    int result = start(&keeper);

    if (result < 0 || (result = sd_event_loop(keeper.event)) < 0) {
        keeper_log(&keeper, "cannot keep the account: %s", strerror(-result));
        _exit(EXIT_FAILURE);
    }
    approvals_free(&keeper);
    ledger_free(&keeper);
    identity_free(&keeper);
    sd_event_source_unref(keeper.idle);
    sd_event_unref(keeper.event);
    return EXIT_SUCCESS;
}
