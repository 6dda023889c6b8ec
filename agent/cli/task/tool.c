#include "agent/cli/task/tool.h"

#include "agent/enrollment/enrollment.h"
#include "agent/lib/spawn.h"

#include <signal.h>
#include <sys/mman.h>

int tool_file(const char *bytes, size_t size)
{
    CLEANUP(closep) int fd = memfd_create("content", MFD_CLOEXEC);

    return fd < 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size ? -errno : take_fd(&fd);
}

int tool_run(const char *const *argv, const char *input, int third, int fourth,
             struct content *output)
{
    CLEANUP(closep) int in = tool_file(input, input ? strlen(input) : 0), out = tool_file("", 0);
    int status;
    off_t size;

    signal(SIGCHLD, SIG_DFL);
    status = in < 0 || out < 0 ? -EMFILE
                               : spawn_wait(spawn(&(struct spawn){
                                     .argv = argv,
                                     .environment = (const char *[]){TOOL_PATH, "LC_ALL=C",
                                                                     "GIT_CONFIG_NOSYSTEM=1", NULL},
                                     SPAWN_FDS(in, out, out, third, fourth),
                                 }));
    size = status < 0 ? 0 : lseek(out, 0, SEEK_END);
    content_done(output);
    *output = (struct content){allocate(size + 1, 1), size};
    return size > 0 && pread(out, output->bytes, size, 0) != size ? -EIO : status;
}
