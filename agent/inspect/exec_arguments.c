#include "agent/inspect/exec_arguments.h"

#include "agent/inspect/caller.h"
#include "agent/inspect/proc.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <seccomp.h>

#define STRING_MAX (128 << 10)     /* the kernel's limit for one argument */
#define VECTOR_BYTES_MAX (6 << 20) /* and its highest for all of them */
#define X32_SYSCALL_BIT 0x40000000

static int each_string(const struct exec_call *call, struct window *strings, uint64_t vector,
                       int (*visit)(const char *text, void *data), void *data)
{
    static char text[STRING_MAX];
    struct window pointers = *strings;
    size_t total = 0;
    int result = 0;

    for (uint64_t at = vector, address; vector && result == 0; at += call->pointer_size) {
        if ((result = caller_read_number(&pointers, at, call->pointer_size, &address)) < 0 ||
            !address || (result = caller_read_string(strings, address, text, STRING_MAX)) < 0)
            break;
        total += strlen(text) + 1 + call->pointer_size;
        result = total > VECTOR_BYTES_MAX ? -E2BIG : visit(text, data);
    }
    return result;
}

int exec_each_variable(const struct exec_call *call, int (*visit)(const char *entry, void *data),
                       void *data)
{
    return each_string(call, &(struct window){call->memory}, call->environment, visit, data);
}

struct collection {
    struct exec_call *call;
    size_t count, bytes;
};

static int collect(const char *argument, void *data)
{
    struct collection *kept = data;
    char **grown;

    kept->bytes += strlen(argument) + 1;
    if (kept->bytes > EXEC_ARGV_BYTES) {
        kept->call->n_omitted++;
        return 0;
    }
    grown = reallocarray(kept->call->arguments, kept->count + 2, sizeof(*grown));
    if (!grown)
        return -ENOMEM;
    kept->call->arguments = grown;
    grown[kept->count + 1] = NULL;
    grown[kept->count] = strdup(argument);
    return grown[kept->count++] ? 0 : -ENOMEM;
}

/*
 * ENOENT alone does not prove it: a link through /proc/self leads somewhere for the caller and
 * nowhere for us. So the longest part of the path that exists must also be one that we can follow.
 */
static bool is_missing(int root, const char *path)
{
    CLEANUP(freep) char *part = strdup(path);
    CLEANUP(closep) int found = -ENOENT, followed = -1;
    char *slash;

    while (part && (found = caller_open(root, part, O_NOFOLLOW)) == -ENOENT &&
           (slash = strrchr(part, '/')))
        *slash = '\0';
    if (!part || !*part)
        return part != NULL;
    if (found >= 0 && !streq(part, path))
        followed = caller_open(root, part, 0);
    return followed >= 0;
}

/* Sets the program's name. A path that was made from a directory's name is never called missing. */
static int resolve(struct exec_call *call, const char *path, bool as_given)
{
    CLEANUP(closep) int fd = caller_open(call->root, path, 0);

    if (fd == -ENOENT && as_given && is_missing(call->root, path))
        return -ENOENT;
    if (fd < 0 || !(call->program = proc_own_link(fd)))
        call->program = strdup(path);
    return call->program ? 0 : -ENOMEM;
}

static int read_program(struct exec_call *call, struct window *window, int base_fd,
                        uint64_t address)
{
    CLEANUP(freep) char *base = NULL, *joined = NULL;
    char path[PATH_MAX], name[32];
    const char *unnamed;
    int result = caller_read_string(window, address, path, sizeof(path));

    if (result < 0)
        return result == -E2BIG ? -ENAMETOOLONG : result;
    if (*path == '/')
        return resolve(call, path, true);
    snprintf(name, sizeof(name), "/dev/fd/%d", base_fd);
    base = proc_descriptor_link(call->thread, base_fd);
    /* Only root can list the descriptors of a process that is not dumpable. */
    unnamed = base_fd == AT_FDCWD ? "." : name;
    joined = text_format("%s%s%s", base ? base : unnamed, *path ? "/" : "", path);
    if (base)
        return resolve(call, joined, false);
    call->program = take_ptr(&joined);
    return 0;
}

int exec_read(const struct seccomp_notif *notice, struct exec_call *call)
{
    const struct seccomp_data *data = &notice->data;
    bool x32 = data->arch == AUDIT_ARCH_X86_64 && (data->nr & X32_SYSCALL_BIT);
    bool wide = data->arch & __AUDIT_ARCH_64BIT;
    bool at =
        data->nr == seccomp_syscall_resolve_name_arch(x32 ? SCMP_ARCH_X32 : data->arch, "execveat");
    uint64_t mask = wide && !x32 ? UINT64_MAX : UINT32_MAX;
    const __u64 *operands = data->args + at;
    struct collection kept = {call};
    struct window window = {proc_open_memory((pid_t)notice->pid)};
    int result;

    call->thread = (pid_t)notice->pid;
    call->memory = window.memory;
    call->root = proc_open(call->thread, "root", O_PATH);
    call->pointer_size = mask == UINT64_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
    call->environment = operands[2] & mask;
    result = read_program(call, &window, at ? (int)data->args[0] : AT_FDCWD, operands[0] & mask);
    if (result < 0 ||
        (result = proc_family(call->thread, &call->process, &call->parent, &call->uid)) < 0)
        return result;
    call->directory = proc_link(call->thread, "cwd");
    call->arguments = calloc(1, sizeof(*call->arguments));
    return call->arguments ? each_string(call, &window, operands[1] & mask, collect, &kept)
                           : -ENOMEM;
}

void exec_clear(struct exec_call *call)
{
    for (char **argument = call->arguments; argument && *argument; argument++)
        free(*argument);
    free(call->arguments);
    free(call->program);
    free(call->directory);
    closep(&call->memory);
    closep(&call->root);
    *call = EXEC_CALL_NONE;
}
