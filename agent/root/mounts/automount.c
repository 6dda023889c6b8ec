#include "agent/root/mounts/automount.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"

#include <linux/auto_fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

struct automount {
    LIST_ENTRY(automount) link;
    int control; /* its top folder */
    dev_t device;
    char point[];
};

int automounts_open(struct automounts *automounts)
{
    LIST_INIT(&automounts->all);
    if (pipe2(automounts->requests, O_CLOEXEC | O_DIRECT) < 0 ||
        fcntl(automounts->requests[0], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    return 0;
}

void automounts_close(struct automounts *automounts)
{
    for (struct automount *one = LIST_FIRST(&automounts->all), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        ioctl(one->control, AUTOFS_IOC_CATATONIC, 0);
        close(one->control);
        free(one);
    }
    closep(&automounts->requests[0]);
    closep(&automounts->requests[1]);
}

int automount_create(struct automounts *automounts, const struct mount_entry *original)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(freep) struct automount *one = allocate(1, sizeof(*one) + strlen(original->point) + 1);
    CLEANUP(closep) int mount = -1, control = -1;
    const char *kind = strstr(original->options, ",indirect") ? "indirect" : "direct";
    struct stat status;

    mount = mount_create("autofs", (const char *[]){"source", "paddock", "fd",
                                                    TEXT_OF(automounts->requests[1]), "minproto",
                                                    "5", "maxproto", "5", kind, NULL, NULL});
    control = mount < 0 ? mount : identity_open(mount, ".", O_RDONLY);
    if (control < 0 || fstat(control, &status) < 0)
        return control < 0 ? control : -errno;
    *one = (struct automount){.control = take_fd(&control), .device = status.st_dev};
    memcpy(one->point, original->point, strlen(original->point) + 1);
    LIST_INSERT_HEAD(&automounts->all, one, link);
    take_ptr(&one);
    return take_fd(&mount);
}

bool automount_is_ours(const struct automounts *automounts, const struct mount_entry *entry)
{
    const struct automount *one;
    char device[24];

    LIST_FOREACH (one, &automounts->all, link) {
        snprintf(device, sizeof(device), "%u:%u", major(one->device), minor(one->device));
        if (streq(device, entry->device))
            return true;
    }
    return false;
}

bool automount_holds(int fd)
{
    struct statfs system;

    return fstatfs(fd, &system) == 0 && system.f_type == AUTOFS_SUPER_MAGIC;
}

bool automount_next_request(struct automounts *automounts, struct automount_request *request)
{
    const struct automount *one;
    struct autofs_v5_packet packet = {0};

    if (read(automounts->requests[0], &packet, sizeof(packet)) <= 0)
        return false;
    LIST_FOREACH (one, &automounts->all, link) {
        bool direct = packet.hdr.type == autofs_ptype_missing_direct;

        if (one->device != packet.dev)
            continue;
        *request = (struct automount_request){one->control, packet.wait_queue_token};
        snprintf(request->path, sizeof(request->path), "%s%s%.*s", one->point, direct ? "" : "/",
                 direct ? 0 : NAME_MAX, packet.name);
        return true;
    }
    return false;
}

static int walk_into(void *path)
{
    return open(path, O_PATH | O_DIRECTORY) < 0;
}

/* A map may depend on who asks, so the real ids count. */
pid_t automount_on_host(const struct automount_request *request, const struct spawn_user *account)
{
    return spawn(
        &(struct spawn){.user = account, .call = walk_into, .data = (char *)request->path});
}

void automount_answer(const struct automount_request *request, bool mounted)
{
    ioctl(request->control, mounted ? AUTOFS_IOC_READY : AUTOFS_IOC_FAIL, request->token);
}
