#include "agent/inspect/file_names.h"

#include "agent/inspect/holder.h"
#include "agent/lib/path.h"

#include <fcntl.h>
#include <sys/param.h>

#define FOLDERS_KEPT 128
#define HANDLE_MAX (sizeof(struct file_handle) + MAX_HANDLE_SZ)

/* By its file system and handle, as the kernel gives them. */
static struct folder {
    unsigned char id[sizeof(__kernel_fsid_t) + HANDLE_MAX];
    size_t size;
    struct list paths;
} folders[FOLDERS_KEPT];
static size_t n_folders;
static struct list the_points;

void names_forget(void)
{
    for (size_t i = 0; i < MIN(n_folders, FOLDERS_KEPT); i++)
        list_clear(&folders[i].paths);
    n_folders = 0;
}

void names_set_points(struct list *points)
{
    if (!list_equal(&the_points, points))
        names_forget();
    list_move(&the_points, points);
}

size_t names_id_size(const struct fanotify_event_info_fid *folder)
{
    const struct file_handle *handle = (const struct file_handle *)folder->handle;

    return sizeof(folder->fsid) + sizeof(*handle) + handle->handle_bytes;
}

/* Gives false if its file system has no point. */
static bool describe(const struct fanotify_event_info_fid *folder, struct wire_message *request)
{
    char hex[2 * HANDLE_MAX + 1], *path;

    for (size_t i = 0; i < the_points.count; i++)
        if (strtol(the_points.items[i], &path, 10) == folder->fsid.val[0] && *path == ' ')
            wire_add(request, HOLD_POINT, path + 1);
    if (request->header.length == 0)
        return false;
    for (size_t i = 0; i < names_id_size(folder) - sizeof(folder->fsid); i++)
        snprintf(hex + 2 * i, 3, "%02x", folder->handle[i]);
    wire_add(request, HOLD_HANDLE, hex);
    return true;
}

const struct list *names_of_folder(const struct fanotify_event_info_fid *folder)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(HOLD_FOLDER), answer = {0};
    size_t size = names_id_size(folder);
    struct folder *kept;

    for (size_t i = n_folders; i-- > n_folders - MIN(n_folders, FOLDERS_KEPT);) {
        kept = &folders[i % FOLDERS_KEPT];
        if (kept->size == size && memcmp(kept->id, &folder->fsid, size) == 0)
            return &kept->paths;
    }
    if (!describe(folder, &request))
        return NULL;
    kept = &folders[n_folders++ % FOLDERS_KEPT];
    list_clear(&kept->paths);
    memcpy(kept->id, &folder->fsid, kept->size = size);
    holder_ask(&request, &answer);
    WIRE_EACH (path, &answer, HOLD_NAME)
        list_add(&kept->paths, path);
    return &kept->paths;
}

void names_join(const struct list *folder, const char *name, struct list *paths)
{
    for (size_t i = 0; folder && i < folder->count; i++)
        list_take(paths, streq(name, ".") ? copy_text(folder->items[i])
                                          : path_join(folder->items[i], name));
}

int names_mute(const struct fanotify_event_info_fid *folder, const char *name)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(HOLD_MUTE), answer = {0};

    if (!describe(folder, &request))
        return -ENOENT;
    wire_add(&request, HOLD_NAME, name);
    return holder_ask(&request, &answer);
}

bool names_examine(const char *path, struct file_facts *facts)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};

    if (holder_ask_name(HOLD_EXAMINE, path, &answer) < 0)
        return false;
    *facts =
        (struct file_facts){wire_get_bits(&answer, HOLD_MODE), wire_get_bits(&answer, HOLD_WRITTEN),
                            wire_get_bits(&answer, HOLD_CHANGED)};
    return true;
}
