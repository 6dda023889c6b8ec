#include "agent/session/projects.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"
#include "agent/session/reports.h"
#include "managed/locate.h"

static bool on_event(struct watcher *watcher, unsigned mask, const char *name)
{
    const struct project_watcher *one = (struct project_watcher *)watcher;

    if (one != &one->project->watchers[PROJECT_ROOT] || !*name || streq(name, ".claude") ||
        streq(name, ".git"))
        one->project->is_current = false;
    return false;
}

/* False if a change could go unheard. The folder above a missing file tells of its coming. */
static bool watch_files(struct project *project)
{
    static const char *const names[PROJECT_FILES] = {NULL, ".claude", LOCATE_SETTINGS,
                                                     LOCATE_LOCAL_SETTINGS};
    CLEANUP(closep) int top = open("/", O_PATH | O_CLOEXEC);

    for (size_t i = 0; project->root && i < PROJECT_FILES; i++) {
        CLEANUP(freep)
        char *path = names[i] ? path_join(project->root, names[i]) : copy_text(project->root);
        CLEANUP(closep) int fd = link_open(top, path, 0);
        struct stat status;

        if (i != PROJECT_ROOT && (fd == -ENOENT || fd == -ENOTDIR))
            watch_clear(&project->watchers[i].watcher);
        else if (fd < 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode) ||
                 !watch_set(&project->watchers[i].watcher, fd,
                            WATCH_SELF | IN_ATTRIB |
                                (S_ISDIR(status.st_mode) ? WATCH_NAMES : IN_MODIFY)))
            return false;
    }
    return true;
}

void project_watch(struct project *project)
{
    project->is_current = watch_files(project);
}

void project_init(struct project *project, const char *root)
{
    *project = (struct project){.root = copy_text(root)};
    for (size_t i = 0; i < PROJECT_FILES; i++)
        project->watchers[i] = (struct project_watcher){{on_event}, project};
}

void project_done(struct project *project)
{
    for (size_t i = 0; i < PROJECT_FILES; i++)
        watch_clear(&project->watchers[i].watcher);
    settings_unref(project->settings);
    free(project->root);
}

/* A broken file of the account's keeps its own last rules, and never the last policy's. */
static void follow(struct project *project, struct settings_cache *cache,
                   const struct settings *boundary)
{
    CLEANUP(freep) char *ignored = NULL;
    struct settings *current;

    project_watch(project);
    if (reports_settings(cache, project->root, project->scrub, &current, &ignored) < 0) {
        project->is_current = false;
        settings_cache_follow(cache, boundary, project->scrub, &project->settings);
        return;
    }
    settings_unref(project->settings);
    project->settings = current;
}

/* No event tells of the folders above a project, so each has its turn now and then. */
void projects_follow(struct projects *projects, struct settings_cache *cache,
                     const struct settings *boundary, bool boundary_changed)
{
    watch_catch_up();
    projects->turn = projects->turn + 1 < projects->count ? projects->turn + 1 : 0;
    for (size_t i = 0; i < projects->count; i++)
        if (boundary_changed || i == projects->turn || !projects->all[i]->is_current)
            follow(projects->all[i], cache, boundary);
}

static bool is_same_root(const char *a, const char *b)
{
    return a && b ? streq(a, b) : a == b;
}

int projects_add(struct projects *projects, ino_t view, bool scrub, struct settings *settings,
                 char **error)
{
    const char *root = settings_project_root(settings);
    struct project **slot = projects->all, **end = projects->all + projects->count;

    while (slot < end &&
           ((*slot)->view != view || (*slot)->scrub != scrub || !is_same_root((*slot)->root, root)))
        slot++;
    if (slot == projects->all + PROJECTS_MAX)
        return text_fail(error, -EBUSY, "the account has commands in %d projects; end some of them",
                         PROJECTS_MAX);
    if (slot == end) {
        *slot = allocate(1, sizeof(**slot));
        project_init(*slot, root);
        (*slot)->view = view;
        (*slot)->scrub = scrub;
        projects->count++;
    }
    settings_ref(settings);
    settings_unref((*slot)->settings);
    (*slot)->settings = settings;
    return 0;
}

void projects_remove(struct projects *projects, size_t index)
{
    struct project *project = projects->all[index];

    project_done(project);
    free(project);
    memmove(projects->all + index, projects->all + index + 1,
            (--projects->count - index) * sizeof(struct project *));
}
