#include "agent/inspect/strays.h"

#include "agent/inspect/proc.h"
#include "agent/lib/designation.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/stat.h>
#include <systemd/sd-login.h>

#define STAT_FIELDS_BEFORE_START 20 /* counted from the end of the name */

unsigned long long strays_start_of(pid_t pid)
{
    char text[1024];
    const char *field = proc_read(pid, "stat", text, sizeof(text)) < 0 ? NULL : strrchr(text, ')');

    for (int i = 0; field && i < STAT_FIELDS_BEFORE_START; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

/* Takes the descriptor. What counts is the outermost one, since others can be nested in it. */
static bool is_anothers(int pid_namespace, uid_t uid)
{
    CLEANUP(closep) int current = pid_namespace;
    CLEANUP(closep) int outermost = -1, users = -1;
    uid_t maker;
    int parent;

    if (current < 0)
        return true;
    while ((parent = ioctl(current, NS_GET_PARENT)) >= 0) {
        closep(&outermost);
        outermost = current;
        current = parent;
    }
    users = outermost < 0 ? -1 : ioctl(outermost, NS_GET_USERNS);
    return users >= 0 && ioctl(users, NS_GET_OWNER_UID, &maker) == 0 && maker != uid;
}

bool strays_is_contained(int directory, uid_t uid)
{
    return is_anothers(openat(directory, "ns/pid", O_RDONLY | O_CLOEXEC), uid);
}

static bool is_entry_point(const char *program, pid_t parent)
{
    const char *name = basename(program);
    char status[PROC_STATUS_SIZE];

    return designation_is_paddock_shell(program) ||
           ((streq(name, "sshd") || streq(name, "sshd-session")) && parent > 1 &&
            proc_read(parent, "status", status, sizeof(status)) == 0 &&
            process_field(status, "Uid", 10, 1) == 0);
}

static uid_t effective_uid(const char *status)
{
    const char *line = strstr(status, "\nUid:\t");
    const char *second = line ? strchr(line + strlen("\nUid:\t"), '\t') : NULL;

    return second ? strtoul(second, NULL, 10) : 0;
}

/* Root's programs take the account's effective uid for a while, so the real one must be its too. */
void strays_examine(pid_t pid, uid_t uid, strays_visit_fn *visit, void *data)
{
    CLEANUP(closep) int directory = proc_open(pid, ".", O_RDONLY);
    CLEANUP(freep) char *program = NULL, *unit = NULL;
    struct stray stray = {directory, pid};
    char status[4096], *deleted;

    if (directory < 0 || is_anothers(proc_open(pid, "ns/pid", O_RDONLY), uid) ||
        proc_read(pid, "status", status, sizeof(status)) < 0 ||
        process_field(status, "Uid", 10, 0) == 0 || effective_uid(status) != uid ||
        (strstr(status, "\nState:\tZ") && process_field(status, "Threads", 10, 1) == 1))
        return;
    program = proc_link(pid, "exe");
    if (program && (deleted = strstr(program, " (deleted)")))
        *deleted = '\0';
    stray.program = program ? program : "?";
    stray.parent = (pid_t)process_field(status, "PPid", 10, 0);
    stray.start = strays_start_of(pid);
    if (is_entry_point(stray.program, stray.parent))
        return;
    sd_pid_get_unit(pid, &unit);
    stray.unit = unit;
    visit(&stray, data);
}

int strays_find(uid_t uid, strays_visit_fn *visit, void *data)
{
    CLEANUP(closedirp) DIR *list = opendir("/proc");
    const struct dirent *entry;

    if (!list)
        return -errno;
    while ((entry = readdir(list))) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct stat about;

        if (pid > 0 && fstatat(dirfd(list), entry->d_name, &about, 0) == 0 && about.st_uid == uid)
            strays_examine(pid, uid, visit, data);
    }
    return 0;
}
