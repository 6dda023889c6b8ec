#include "managed/untrusted.h"

#include "agent/lib/path.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PATIENCE_MS 5000

struct request {
    const struct settings_account *account;
    enum scope scope;
    const char *folder, *name, *path;
    int (*open_file)(const char *path);
    const char *text; /* in place of a file, or NULL */
};

static int open_below(int folder, const char *name, uint64_t resolve)
{
    struct open_how how = {O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, .resolve = resolve};

    return (int)syscall(SYS_openat2, folder, name, &how, sizeof(how));
}

/* Gives -1 and sets errno on failure. */
static int open_settings(const struct request *request, int folder, bool is_folder, bool *linked)
{
    CLEANUP(freep) char *real = NULL, *real_folder = NULL, *direct = NULL;
    int fd;

    if (!request->open_file) {
        fd = open_below(folder, request->name, RESOLVE_NO_SYMLINKS);
        *linked = fd < 0 && errno == ELOOP;
        return *linked ? open_below(folder, request->name, RESOLVE_NO_MAGICLINKS) : fd;
    }
    if (!(real = realpath(request->path, NULL)) || !(real_folder = realpath(request->folder, NULL)))
        return -1;
    direct = path_join(real_folder, request->name);
    *linked = !streq(real, direct);
    if (is_folder)
        return open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fd = request->open_file(real);
    errno = fd < 0 ? -fd : 0;
    return fd < 0 ? -1 : fd;
}

static bool is_empty_folder(int fd)
{
    CLEANUP(closedirp) DIR *dir = fdopendir(dup(fd));

    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            return false;
    return dir != NULL;
}

/* Leaves *text NULL for a reservation. */
static int read_text(const struct request *request, bool *linked, char **text, char **error)
{
    CLEANUP(closep) int folder = open(request->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closep) int fd = -1;
    struct stat status;

    /* Opening a device can have effects of its own, so look first. The descriptor decides. */
    int r = folder < 0 ? -1 : fstatat(folder, request->name, &status, 0);
    if (r == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        fd = open_settings(request, folder, S_ISDIR(status.st_mode), linked);
        r = fd < 0 ? -1 : fstat(fd, &status);
    }
    if (r < 0)
        return text_fail(error, -errno,
                         "%s: %s; make it readable for %s, also inside the sandbox, or remove it",
                         request->path, strerror(errno), request->account->name);
    if (S_ISDIR(status.st_mode) && is_empty_folder(fd))
        return 0;
    if (!S_ISREG(status.st_mode))
        return text_fail(error, -EINVAL, "%s: is not a regular file; replace it, or remove it",
                         request->path);
    if (*linked && status.st_uid != request->account->uid && status.st_uid != 0)
        return text_fail(error, -EPERM, "%s: is a link to another user's file; put a copy there",
                         request->path);
    *linked |= status.st_nlink > 1;
    return file_read(fd, request->path, text, error);
}

/* Puts the node, without those that follow it, in a new group that takes its place. */
static int wrap(struct node **slot, const char *group, const char *name)
{
    struct node *inner = *slot, *outer = node_new(group, json_object(), inner->source, inner->line);

    free(inner->name);
    inner->name = strdup(name);
    if (!outer)
        return -ENOMEM;
    outer->next = take_ptr(&inner->next);
    outer->first = inner;
    *slot = outer;
    return inner->name ? 0 : -ENOMEM;
}

/* An srt file is what stands under "sandbox" here, with one key named differently. */
static int adapt_srt(struct node **root)
{
    if (node_child(*root, "sandbox") ||
        (!node_child(*root, "network") && !node_child(*root, "filesystem")))
        return 0;
    for (struct node **child = &(*root)->first; *child; child = &(*child)->next)
        if (streq((*child)->name, "mandatoryDenySearchDepth") &&
            wrap(child, "protectedPaths", "searchDepth") < 0)
            return -ENOMEM;
    return wrap(root, NULL, "sandbox");
}

static int read_rules(const struct request *request, struct untrusted_file *file)
{
    CLEANUP(node_freep) struct node *root = NULL;
    CLEANUP(freep) char *text = NULL;
    json_auto_t *faults = json_array();
    int r = 0;

    if (request->folder)
        r = read_text(request, &file->linked, &text, &file->fault);
    else
        text = copy_text(request->text);
    if (r < 0 || !text || file_is_blank(text))
        return r;
    r = node_read_json(text, request->path, &root, &file->fault);
    if (r >= 0 && request->scope == SCOPE_FLAG)
        r = adapt_srt(&root);
    if (r >= 0)
        r = rules_read(&file->rules, root, RULES_UNTRUSTED);
    if (r < 0 || json_array_size(file->rules.faults) == 0)
        return r;
    for (size_t i = 0; i < json_array_size(file->rules.faults); i++)
        json_array_append_new(faults, rules_note_text(json_array_get(file->rules.faults, i)));
    file->fault = rules_join(faults);
    return -EINVAL;
}

static json_t *make_answer(const struct request *request)
{
    CLEANUP(untrusted_clear) struct untrusted_file file = {0};

    if (read_rules(request, &file) < 0)
        return json_pack("{so}", "fault", node_text(file.fault));

    json_t *rules = json_array();
    for (size_t i = 0; i < file.rules.count; i++) {
        const struct rule *rule = &file.rules.items[i];

        if (json_array_append_new(rules, json_pack("[iiiO?O*]", rule->key, rule->origin, rule->line,
                                                   rule->value, rule->written)) < 0) {
            json_decref(rules);
            return NULL;
        }
    }
    return json_pack("{so sb sO*}", "rules", rules, "linked", file.linked, "idle", file.rules.idle);
}

/* The account cannot look into the child. */
static int run_child(void *request)
{
    CLEANUP(freep) char *text = NULL;
    json_auto_t *answer = NULL;

    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return EXIT_FAILURE;
    answer = make_answer(request);
    text = json_dumps(answer, JSON_COMPACT);
    return text && dprintf(STDOUT_FILENO, "%s", text) > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int await_child(pid_t child)
{
    CLEANUP(closep) int fd = (int)syscall(SYS_pidfd_open, child, 0);
    int status = 0;
    bool ended =
        fd >= 0 && TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN}, 1, PATIENCE_MS)) > 0;

    if (!ended)
        kill(child, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -errno;
    return !ended ? -ETIMEDOUT : status != 0 ? -EIO : 0;
}

static int ask_child(const struct request *request, json_t **answer)
{
    CLEANUP(closep) int fd = memfd_create("settings", MFD_CLOEXEC);
    gid_t groups[NGROUPS_MAX];
    int n_groups = getgroups(COUNT(groups), groups);
    const struct spawn_user user = {request->account->uid, request->account->gid, groups, n_groups};
    pid_t child = fd < 0 || n_groups < 0 ? -errno
                                         : spawn(&(struct spawn){
                                               SPAWN_FDS(SPAWN_NULL, fd, SPAWN_NULL),
                                               .user = geteuid() == 0 ? &user : NULL,
                                               .death_signal = SIGKILL,
                                               .call = run_child,
                                               .data = (void *)request,
                                           });

    if (child < 0)
        return child;

    int r = await_child(child);
    if (r < 0)
        return r;

    CLEANUP(fclosep) FILE *stream = fdopen(fd, "r");
    if (!stream)
        return -errno;
    take_fd(&fd);
    rewind(stream);
    *answer = json_loadf(stream, 0, NULL);
    return *answer ? 0 : -EBADMSG;
}

static int take_rules(json_t *answer, json_t *source, struct rules *rules)
{
    size_t index;
    json_t *item;

    json_array_foreach (json_object_get(answer, "rules"), index, item) {
        struct rule rule = {.written = json_array_get(item, 4), .source = source};

        if (json_unpack(item, "[iiio]", &rule.key, &rule.origin, &rule.line, &rule.value) < 0)
            return -EBADMSG;
        if (json_is_null(rule.value))
            rule.value = NULL;
        if (!rule_is_sound(&rule) || index > RULES_ENTRIES_MAX + KEY_COUNT)
            return -EBADMSG;
        if (rules_add(rules, &rule) < 0)
            return -ENOMEM;
    }
    json_array_foreach (json_object_get(answer, "idle"), index, item)
        if (json_unpack_ex(item, NULL, JSON_VALIDATE_ONLY, "{ss ss si ss !}", "key", "source",
                           "line", "reason") < 0)
            return -EBADMSG;
    rules->idle = json_incref(json_object_get(answer, "idle"));
    return 0;
}

static int take_answer(json_t *answer, const char *path, struct untrusted_file *file)
{
    const char *fault = json_string_value(json_object_get(answer, "fault"));
    json_auto_t *source = node_text(path);

    if (!source || (fault && !(file->fault = strdup(fault))) || digest_json(answer, file->digest))
        return -ENOMEM;
    file->linked = json_is_true(json_object_get(answer, "linked"));
    return take_rules(answer, source, &file->rules);
}

int untrusted_read(const struct settings_account *account, int (*open_file)(const char *path),
                   enum scope scope, const char *folder, const char *name,
                   struct untrusted_file *file, char **error)
{
    CLEANUP(untrusted_clear) struct untrusted_file read = {0};
    CLEANUP(freep)
    char *path = name[0] == '/' ? copy_text(name) : text_format("%s/%s", folder, name);
    const struct request request = {account, scope, folder, name, path, open_file};
    json_auto_t *answer = request.open_file ? make_answer(&request) : NULL;
    int r = !request.open_file ? ask_child(&request, &answer) : answer ? 0 : -EBADMSG;

    if (r >= 0)
        r = take_answer(answer, path, &read);
    if (r < 0) {
        CLEANUP(freep) char *shown = text_escape(path ? path : name);

        return text_fail(error, r, "%s: cannot be read as %s: %m; check its file system, and retry",
                         shown ? shown : "", account->name);
    }
    *file = read;
    read = (struct untrusted_file){0};
    return 0;
}

int untrusted_parse(const struct settings_account *account, const char *name, const char *text,
                    struct untrusted_file *file)
{
    json_auto_t *answer =
        make_answer(&(struct request){account, SCOPE_FLAG, .path = name, .text = text});

    return answer ? take_answer(answer, name, file) : -EBADMSG;
}

void untrusted_clear(struct untrusted_file *file)
{
    rules_clear(&file->rules);
    free(file->fault);
    *file = (struct untrusted_file){0};
}
