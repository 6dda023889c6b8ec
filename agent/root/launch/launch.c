#include "agent/root/launch/launch.h"

#include "agent/lib/spawn.h"

#include <spawn.h>
#include <sys/wait.h>

#define MONITOR_NAME "paddock-monitor"

/* Every command needs a monitor, so it is started without spawn()'s copy of the broker's memory. */
int launch_prepare(struct launch_monitor *monitor)
{
    CLEANUP(closep) int near = -1, far = -1;
    posix_spawn_file_actions_t actions;
    int error;
    pid_t pid = 0;

    if (monitor->pid > 0)
        return 0;
    if ((near = spawn_channel(&far)) < 0)
        return near;
    posix_spawn_file_actions_init(&actions);
    error = posix_spawn_file_actions_adddup2(&actions, far, ORDER_CHANNEL_FD);
    if (error == 0)
        error = posix_spawn(&pid, PADDOCK_LIBEXEC_DIR "/" MONITOR_NAME, &actions, NULL,
                            (char *[]){(char *)MONITOR_NAME, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0)
        *monitor = (struct launch_monitor){pid, take_fd(&near)};
    return -error;
}

void launch_dismiss(struct launch_monitor *monitor)
{
    if (monitor->pid <= 0)
        return;
    spawn_kill(monitor->pid);
    close(monitor->channel);
    monitor->pid = 0;
}

static int send_order(int channel, const struct launch *launch)
{
    CLEANUP(wire_clear) struct wire_message command = WIRE_MESSAGE(WIRE_EXEC);
    int result;

    wire_add_fd(&command, launch->client);
    wire_add_fd(&command, launch->process);
    wire_add(&command, WIRE_UNSANDBOXED, launch->join ? NULL : "");
    wire_add(&command, WIRE_PROGRAM, launch->program);
    wire_add(&command, WIRE_DIRECTORY, launch->directory);
    wire_add(&command, WIRE_FROM_HOME, launch->moved ? "" : NULL);
    wire_add_all(&command, WIRE_ARGUMENT, launch->argv);
    wire_add_all(&command, WIRE_VARIABLE, launch->environment);
    result = wire_send(channel, &command);
    return result < 0 || !launch->join ? result : wire_send(channel, launch->join);
}

int launch_start(struct launch_monitor *monitor, const struct launch *launch)
{
    int result;

    if (monitor->pid > 0 && waitpid(monitor->pid, NULL, WNOHANG) != 0) {
        close(monitor->channel);
        monitor->pid = 0;
    }
    if ((result = launch_prepare(monitor)) < 0 ||
        (result = send_order(monitor->channel, launch)) < 0)
        launch_dismiss(monitor);
    return result;
}
