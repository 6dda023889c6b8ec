/* Where the ID map closes the host's sockets and pipes, and where only the fallback does. */
#include "agent/root/mounts/id_map.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/lib/join.h"
#include "agent/lib/path.h"
#include "agent/root/mounts/mount.h"
#include "agent/root/mounts/mount_table.h"

#define NAMED_MAX 12
#define FALLBACK \
    "There a socket is hidden only if it was bound by its absolute path in the host's network " \
    "namespace, up to a second late, and a named pipe is open to whoever its mode admits"

/* These hold no socket, or none that the sandbox sees. */
static bool matters(const struct mount_entry *entry)
{
    static const char *const types[] = {"autofs", "vfat",  "squashfs",  "iso9660",
                                        "nsfs",   "erofs", "rpc_pipefs"};

    for (size_t i = 0; i < COUNT(types); i++)
        if (streq(entry->type, types[i]))
            return false;
    return !path_own_folder(entry->point) && !path_is_within(entry->point, "/sys");
}

static bool takes_no_map(const struct mount_entry *entry, int map)
{
    CLEANUP(closep) int source = open(entry->point, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closep) int mount = mount_id(source) == entry->id ? mount_copy_alone(source, 0) : -1;

    return mount >= 0 && mount_map(mount, map) <= 0;
}

void doctor_check_id_map(json_t *report)
{
    CLEANUP(closep) int map = id_map_open("0 0 1\n"), proc = open("/proc", O_PATH | O_CLOEXEC);
    CLEANUP(mount_table_clear) struct mount_table table = {0};
    CLEANUP(freep) char *names = NULL;
    size_t count = 0;
    FILE *out;

    doctor_ok(report, "landlock", "%s",
              join_has_landlock(true)
                  ? "also restricts sockets by path, unless debugging or nesting is allowed"
                  : "cannot restrict sockets by path on this kernel");
    if (map < 0 || mount_table_read(proc, &table) < 0) {
        doctor_warning(report, "sockets",
                       "let root make user namespaces (user.max_user_namespaces), or keep "
                       "services' sockets and pipes under /run",
                       "no ID map can be made, so every mount relies on the fallback. " FALLBACK);
        return;
    }
    out = must(open_memstream(&names, &(size_t){0}));
    MOUNT_TABLE_EACH (entry, &table)
        if (matters(entry) && takes_no_map(entry, map) && ++count <= NAMED_MAX)
            fprintf(out, "%s%s (%s)", count > 1 ? ", " : "", entry->point, entry->type);
    if (count > NAMED_MAX)
        fprintf(out, " and %zu more", count - NAMED_MAX);
    fclose(out);
    if (count == 0)
        doctor_ok(report, "sockets",
                  "an ID map closes the host's sockets and pipes on every mount");
    else
        doctor_warning(
            report, "sockets",
            "keep services' sockets and pipes off those mounts, or hide them with denyRead",
            "these mounts take no ID map, and rely on the fallback: %s. " FALLBACK, names);
}
