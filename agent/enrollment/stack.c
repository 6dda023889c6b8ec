#include "agent/enrollment/stack.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define FILE_SIZE_MAX (1 << 20)
#define INCLUDE_DEPTH_MAX 16

static void forget_lines(struct stack_file *file)
{
    while (file->n_lines > 0) {
        free(file->lines[--file->n_lines].target);
        free(file->lines[file->n_lines].argument);
    }
    free(take_ptr(&file->lines));
}

static void file_freep(struct stack_file **file)
{
    if (!*file)
        return;
    forget_lines(*file);
    free((*file)->path);
    free((*file)->saved);
    free((*file)->text);
    free(*file);
}

void stack_set_done(struct stack_set *set)
{
    while (set->files) {
        CLEANUP(file_freep) struct stack_file *file = set->files;

        set->files = file->next;
    }
}

static void add_line(struct stack_file *file, struct stack_line line, char *text)
{
    stack_parse_line(text, &line);
    file->lines = grow(file->lines, file->n_lines, sizeof(line));
    file->lines[file->n_lines++] = line;
}

/*
 * Blanks out one physical line's comment or continuation mark. True if the logical line goes on:
 * as in libpam, a comment after some words ends it, and an empty line leaves it as it was.
 */
static bool clean_line(char *line, size_t length, bool continued)
{
    char *comment = memchr(line, '#', length), *end = comment ? comment : line + length;

    memset(end, ' ', line + length - end);
    while (end > line && strchr(" \t", end[-1]))
        end--;
    if (end == line)
        return continued;
    if (comment || end[-1] != '\\')
        return false;
    end[-1] = ' ';
    return true;
}

static void parse(struct stack_file *file)
{
    CLEANUP(freep) char *copy = copy_text(file->text);
    struct stack_line line = {.file = file};
    bool continued = false;
    unsigned number = 0;

    forget_lines(file);
    while (copy[line.end]) {
        size_t start = line.end, length = strcspn(copy + start, "\n");

        number++;
        if (!continued)
            line = (struct stack_line){.file = file, .number = number, .start = start};
        line.end = start + length + (copy[start + length] == '\n');
        continued = clean_line(copy + start, length, continued);
        if (continued)
            continue;
        copy[start + length] = '\0';
        if (copy[line.start + strspn(copy + line.start, " \t\n")])
            add_line(file, line, copy + line.start);
    }
    if (continued)
        add_line(file, line, (char[]){""});
}

static int read_text(const char *path, char **text)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    CLEANUP(freep) char *buffer = NULL;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) || status.st_size > FILE_SIZE_MAX)
        return S_ISREG(status.st_mode) ? -EFBIG : -EINVAL;
    buffer = allocate(1, status.st_size + 1);
    if (read(fd, buffer, status.st_size) < 0)
        return -errno;
    if (strlen(buffer) != (size_t)status.st_size)
        return -EILSEQ;
    *text = take_ptr(&buffer);
    return 0;
}

static char *resolve(const char *folder, const char *name)
{
    CLEANUP(freep) char *path = *name == '/' ? copy_text(name) : text_format("%s/%s", folder, name);

    return realpath(path, NULL);
}

static bool lies_in(const char *path, const char *folder)
{
    CLEANUP(freep) char *real = realpath(folder, NULL);

    return real && starts_with(path, real) && strrchr(path, '/') == path + strlen(real);
}

int stack_open(struct stack_set *set, const char *name, struct stack_file **file)
{
    CLEANUP(file_freep) struct stack_file *new = allocate(1, sizeof(*new));
    int result;

    new->path = resolve(set->folder, name);
    if (!new->path && errno == ENOENT)
        new->path = resolve(set->vendor_folder, name);
    if (!new->path)
        return errno > 0 ? -errno : -EIO;
    for (struct stack_file *known = set->files; known; known = known->next)
        if (streq(known->path, new->path)) {
            *file = known;
            return 0;
        }
    if ((result = read_text(new->path, &new->saved)) < 0)
        return result;
    new->text = copy_text(new->saved);
    parse(new);
    new->editable = lies_in(new->path, set->folder);
    new->next = set->files;
    *file = set->files = take_ptr(&new);
    return 0;
}

static int fail_at(char **error, int result, const struct stack_line *line, const char *problem)
{
    return text_fail(error, result, "%s:%u: %s", line->file->path, line->number, problem);
}

static int expand(struct stack_set *set, const struct stack_file *file, enum stack_type type,
                  int depth, struct stack *stack, char **error)
{
    for (size_t i = 0; i < file->n_lines; i++) {
        const struct stack_line *line = &file->lines[i];
        struct stack_file *included = NULL;
        int result;

        if (line->type != type && line->type != STACK_ANY)
            continue;
        if (line->kind == STACK_UNKNOWN)
            return fail_at(error, -EINVAL, line, "the line is not understood");
        if (stack->count == STACK_LINES_MAX || depth == INCLUDE_DEPTH_MAX)
            return fail_at(error, -ELOOP, line, "the stack is too long, or includes itself");
        if (line->kind != STACK_INCLUDE)
            stack->lines[stack->count++] = line;
        else if (stack_open(set, line->target, &included) < 0 || !included)
            return fail_at(error, -EIO, line, "the included file cannot be read");
        else if ((result = expand(set, included, type, depth + 1, stack, error)) < 0)
            return result;
    }
    return 0;
}

int stack_expand(struct stack_set *set, const struct stack_file *file, enum stack_type type,
                 struct stack *stack, char **error)
{
    stack->count = 0;
    return expand(set, file, type, 0, stack, error);
}

void stack_edit(struct stack_file *file, size_t start, size_t end, const char *replacement)
{
    char *text = text_format("%.*s%s%s", (int)start, file->text, replacement, file->text + end);

    free(file->text);
    file->text = text;
    parse(file);
}

int stack_save(const struct stack_file *file)
{
    CLEANUP(freep) char *temporary = text_format("%s.XXXXXX~", file->path);
    CLEANUP(closep) int fd = mkostemps(temporary, 1, O_CLOEXEC);
    struct stat old;
    int result;

    if (fd < 0)
        return -errno;
    if (stat(file->path, &old) == 0 && fchown(fd, old.st_uid, old.st_gid) == 0 &&
        fchmod(fd, old.st_mode & ALLPERMS) == 0 && dprintf(fd, "%s", file->text) >= 0 &&
        fsync(fd) == 0 && rename(temporary, file->path) == 0)
        return 0;
    result = -errno;
    unlink(temporary);
    return result;
}
