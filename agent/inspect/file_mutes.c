#include "agent/inspect/file_mutes.h"

#include "agent/inspect/file_names.h"
#include "agent/inspect/file_routes.h"
#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"

#include <fcntl.h>

#define MUTED_MAX 1024
#define FOLDERS_MAX 16

static struct {
    struct fanotify_event_info_fid *id;
    uint64_t muted_at;
} folders[FOLDERS_MAX];
static size_t n_muted, n_folders;

void mutes_lift(void)
{
    if (n_muted == 0 || fanotify_mark(RECORDER_GROUP_FD, FAN_MARK_FLUSH, 0, AT_FDCWD, NULL) < 0)
        return;
    if (n_folders > 0)
        names_forget();
    for (size_t i = 0; i < n_folders; i++) {
        const struct list *paths = names_of_folder(folders[i].id);

        if (paths)
            routes_send_gap(paths, folders[i].muted_at);
        free(folders[i].id);
    }
    n_muted = n_folders = 0;
}

void mutes_add_file(const struct fanotify_event_info_fid *folder, const char *name)
{
    CLEANUP(list_clear) struct list paths = {0};

    names_join(names_of_folder(folder), name, &paths);
    if (paths.count == 0 || routes_find(ROUTES_ANYONE, &paths))
        return;
    if (n_muted >= MUTED_MAX)
        mutes_lift();
    n_muted += names_mute(folder, name) == 0;
}

/* A root may also be one file in the folder. */
void mutes_add_folder(const struct fanotify_event_info_fid *folder)
{
    static bool is_unsupported;
    const struct list *paths = is_unsupported ? NULL : names_of_folder(folder);
    size_t size = sizeof(folder->hdr) + names_id_size(folder);
    int result;

    if (!paths || paths->count == 0 || routes_find(ROUTES_ANYONE, paths) ||
        routes_have_root_in(paths))
        return;
    if (n_folders == FOLDERS_MAX)
        mutes_lift();
    result = n_folders < FOLDERS_MAX ? names_mute(folder, NULL) : -ENOSPC;
    is_unsupported = result == -EINVAL;
    if (result < 0)
        return;
    folders[n_folders].id = memcpy(allocate(1, size), folder, size);
    folders[n_folders++].muted_at = clock_now(CLOCK_REALTIME);
    n_muted++;
}
