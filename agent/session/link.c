#include "agent/session/link.h"

#include "agent/lib/environment.h"
#include "agent/lib/identity.h"
#include "agent/lib/text.h"

#include <limits.h>

static struct {
    link_fn *serve;
    void *data;
    bool confined;
    int base_root;
} state = {.base_root = -1};

void link_set(link_fn *serve, void *data, bool confined)
{
    state.serve = serve;
    state.data = data;
    state.confined = confined;
}

bool link_is_confined(void)
{
    return state.confined;
}

void link_set_base(int root)
{
    state.base_root = root;
}

int link_ask(struct wire_message *request, struct wire_message *answer, char **error)
{
    CLEANUP(wire_clear) struct wire_message unwanted = {0};
    CLEANUP(freep) char *reason = NULL;
    int result = request->error < 0 ? request->error
                 : !state.serve
                     ? -ENOSYS
                     : state.serve(state.data, request, answer ? answer : &unwanted, &reason);

    if (result < 0 && error)
        *error = copy_text(reason ? reason : strerror(-result));
    return result;
}

int link_ask_for_fd(struct wire_message *request, char **error)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    int result = link_ask(request, &answer, error);

    return result < 0 ? result : take_fd(&answer.fds[0]);
}

/* The filter cannot see openat2()'s flags, and so forbids it. The kernel's name for a file tells of
 * a link. */
static bool is_named(int fd, const char *path)
{
    char name[PATH_MAX] = "";

    return readlink(identity_fd_path(fd).text, name, sizeof(name) - 1) > 0 && streq(name, path);
}

int link_open(int root, const char *path, unsigned flags)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_OPEN);
    int how = (flags & OPEN_LISTING ? O_RDONLY : O_PATH) |
              (flags & (OPEN_FOLDER | OPEN_LISTING) ? O_DIRECTORY : 0);

    if (!state.confined)
        return disk_open(root, path, flags);
    if (!(flags & OPEN_CONTENT)) {
        CLEANUP(closep)
        int fd = openat(root, path[1] ? path + 1 : ".", how | O_NOFOLLOW | O_CLOEXEC);

        if (fd < 0 && errno != EACCES)
            return -errno;
        if (fd >= 0 && is_named(fd, path))
            return take_fd(&fd);
    }
    wire_add(&request, FIELD_PATH, path);
    wire_add_bits(&request, FIELD_FLAGS, flags | (root == state.base_root ? OPEN_OWN : 0));
    return link_ask_for_fd(&request, NULL);
}

int link_open_file(const char *path)
{
    CLEANUP(closep) int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(freep) char *real = realpath(path, NULL);

    return !real || root < 0 ? -errno : link_open(root, real, OPEN_CONTENT);
}

int link_record(enum audit_event event, const struct audit_field *fields, char **error,
                const char *format, ...)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_RECORD);
    CLEANUP(freep) char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    wire_add_bits(&request, WIRE_NUMBER, event);
    wire_add(&request, WIRE_TEXT, text);
    for (; fields->name; fields++)
        if (fields->value)
            environment_set(&request, fields->name, fields->value);
    return link_ask(&request, NULL, error);
}
