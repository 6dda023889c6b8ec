#include "shell/terminal.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* A job that is brought to the foreground while it runs gets no signal. */
#define BACKGROUND_CHECK_MS 200

/* A job that outlives the command must not keep the shell. A terminal holds less than this. */
#define DRAIN_READS_MAX 64

void terminal_init(struct terminal *terminal)
{
    static const int for_output[] = {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO};

    *terminal = (struct terminal){.outer = -1, .master = -1, .screen = -1};
    for (size_t i = 0; terminal->screen < 0 && i < COUNT(for_output); i++)
        if (isatty(for_output[i]))
            terminal->screen = fcntl(for_output[i], F_DUPFD_CLOEXEC, 3);
    terminal->keys = isatty(STDIN_FILENO);
    terminal->whole = terminal->keys && isatty(STDOUT_FILENO);
    terminal->outer = terminal->keys ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : terminal->screen;
}

void terminal_resize(const struct terminal *terminal)
{
    struct winsize size;

    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}

void terminal_attach(struct terminal *terminal, int master)
{
    struct termios modes;

    terminal->master = master;
    terminal->attached = true;
    fcntl(master, F_SETFL, O_NONBLOCK);
    if (tcgetattr(terminal->outer, &modes) == 0) {
        if (!terminal->whole)
            modes.c_oflag &= ~OPOST;
        tcsetattr(master, TCSANOW, &modes);
    }
    terminal_resize(terminal);
}

static bool in_foreground(const struct terminal *terminal)
{
    pid_t group = tcgetpgrp(terminal->outer);

    return group < 0 || group == getpgrp();
}

/* Other programs of a pipeline still write to the terminal, and need its output processing. */
static void take_keyboard(struct terminal *terminal)
{
    struct termios raw;

    if (tcgetattr(terminal->outer, &terminal->modes) < 0)
        return;
    raw = terminal->modes;
    cfmakeraw(&raw);
    if (!terminal->whole)
        raw.c_oflag = terminal->modes.c_oflag;
    terminal->raw = tcsetattr(terminal->outer, TCSADRAIN, &raw) == 0;
    terminal_resize(terminal);
}

int terminal_prepare(struct terminal *terminal, struct pollfd polls[TERMINAL_POLLS])
{
    bool wants_keys = terminal->master >= 0 && terminal->keys;

    if (wants_keys && !terminal->raw && in_foreground(terminal))
        take_keyboard(terminal);
    polls[0] = (struct pollfd){terminal->master >= 0 ? terminal->outer : -1,
                               terminal->raw && terminal->n_typed == 0 ? POLLIN : 0};
    polls[1] = (struct pollfd){terminal->silent ? -1 : terminal->master,
                               POLLIN | (terminal->n_typed > 0 ? POLLOUT : 0)};
    return wants_keys && !terminal->raw ? BACKGROUND_CHECK_MS : -1;
}

/* Whether there may be more. */
static bool show(struct terminal *terminal)
{
    struct pollfd room = {terminal->screen, POLLOUT};
    char bytes[16384];
    ssize_t length = read(terminal->master, bytes, sizeof(bytes)), written;

    terminal->silent = length == 0 || (length < 0 && errno != EAGAIN);
    for (ssize_t done = 0; done < length; done += written) {
        written = write(terminal->screen, bytes + done, length - done);
        if (written < 0 && (errno != EAGAIN || poll(&room, 1, -1) < 0))
            break;
        written = written < 0 ? 0 : written;
    }
    return length > 0;
}

static void type(struct terminal *terminal)
{
    ssize_t written = write(terminal->master, terminal->typed, terminal->n_typed);

    if (written <= 0)
        return;
    terminal->n_typed -= written;
    memmove(terminal->typed, terminal->typed + written, terminal->n_typed);
}

void terminal_pump(struct terminal *terminal, const struct pollfd polls[TERMINAL_POLLS])
{
    ssize_t length = 0;

    if (polls[1].revents & ~POLLOUT)
        show(terminal);
    if (polls[0].revents & POLLIN)
        length = read(terminal->outer, terminal->typed, sizeof(terminal->typed));
    if (length > 0)
        terminal->n_typed = length;
    if (terminal->n_typed > 0)
        type(terminal);
    /* Closing the master side hangs up the inner terminal in turn. */
    if (length <= 0 && (polls[0].revents & (POLLHUP | POLLERR)))
        closep(&terminal->master);
}

void terminal_yield(struct terminal *terminal)
{
    for (int reads = 0; terminal->master >= 0 && reads < DRAIN_READS_MAX && show(terminal);)
        reads++;
    if (terminal->raw)
        tcsetattr(terminal->outer, TCSADRAIN, &terminal->modes);
    terminal->raw = false;
}
