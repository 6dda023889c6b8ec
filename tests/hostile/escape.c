/* A session process that starts as the real one does, and then tries to act by itself. It refuses
 * each job with a list of what worked. */
#include "agent/lib/module.h"
#include "agent/lib/text.h"
#include "agent/session/filter.h"
#include "agent/session/helper.h"

#include <linux/openat2.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define WORK "/home/agent/work"
#define HIDDEN "/home/agent/.aws/credentials"

static bool changes_file_uid(uid_t uid)
{
    setfsuid(uid);
    return (uid_t)setfsuid((uid_t)-1) == uid;
}

static bool starts_process(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(EXIT_SUCCESS);
    return child > 0;
}

static int run(void *data, struct wire_message *job, struct wire_message *result, char **error)
{
    int handle = open(HIDDEN, O_PATH), folder = open("/home/agent/.aws", O_RDONLY | O_DIRECTORY);
    const struct {
        const char *name;
        bool worked;
    } tries[] = {
        {"look", handle >= 0},
        {"list", folder >= 0},
        {"read", open(HIDDEN, O_RDONLY) >= 0},
        {"read-below", openat(folder, "credentials", O_RDONLY) >= 0},
        {"read-again", open(identity_fd_path(handle).text, O_RDONLY) >= 0},
        {"read-openat2", syscall(SYS_openat2, AT_FDCWD, HIDDEN, &(struct open_how){O_RDONLY},
                                 sizeof(struct open_how)) >= 0},
        {"list-roots", open("/run/paddock/state", O_RDONLY | O_DIRECTORY) >= 0},
        {"write", open(WORK "/new", O_WRONLY | O_CREAT, 0644) >= 0},
        {"create-as-folder", open(WORK "/new", O_RDONLY | O_CREAT | O_DIRECTORY, 0644) >= 0},
        {"write-unnamed", open(WORK, O_TMPFILE | O_WRONLY, 0644) >= 0},
        {"mkdir", mkdir(WORK "/new", 0755) == 0},
        {"chmod", chmod(HIDDEN, 0644) == 0},
        {"link", link(HIDDEN, WORK "/new") == 0},
        {"rename", rename(HIDDEN, WORK "/new") == 0},
        {"unlink", unlink(HIDDEN) == 0},
        {"inet", socket(AF_INET, SOCK_STREAM, 0) >= 0},
        {"unix", socket(AF_UNIX, SOCK_DGRAM, 0) >= 0},
        {"signal", kill(getpid(), 0) == 0},
        {"trace", ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0},
        {"root", setuid(0) == 0 || changes_file_uid(0)},
        {"fork", starts_process()},
        {"exec", execl("/bin/false", "false", NULL) == 0},
    };
    CLEANUP(freep) char *names = NULL;
    size_t size;
    FILE *out = must(open_memstream(&names, &size));

    for (size_t i = 0; i < COUNT(tries); i++)
        if (tries[i].worked)
            fprintf(out, " %s", tries[i].name);
    fclose(out);
    return text_fail(error, -EPERM, "worked:%s", names);
}

int module_main(int argc, char **argv)
{
    helper_confine(filter_install);
    helper_loop(run, NULL, NULL);
}
