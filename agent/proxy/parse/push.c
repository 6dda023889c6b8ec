#include "agent/proxy/parse/push.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/list.h"
#include "agent/lib/text.h"

#include <sys/param.h>

#define HEAD_SIZE 4
#define HEX_DIGITS "0123456789abcdef"
#define SHA1_DIGITS 40
#define REASON_MAX 900
#define MALFORMED "its list of refs is malformed"

/* Stricter than git, so that no server can take the name for another. */
static bool is_plain_ref(const char *ref)
{
    for (const char *at = ref; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("\x7f~^:?*[\\", *at))
            return false;
    return starts_with(ref, "refs/") && !strstr(ref, "..") && !strstr(ref, "//") &&
           !strstr(ref, "/.") && !strstr(ref, "@{") && !strchr("/.", ref[strlen(ref) - 1]);
}

static bool has_capability(const char *list, const char *name)
{
    CLEANUP(freep) char *padded = text_format(" %s ", list), *word = text_format(" %s ", name);

    return strstr(padded, word);
}

static const char *read_command(struct push *push, const char *line)
{
    size_t digits = strspn(line, HEX_DIGITS);
    struct push_command command = {0};

    if (starts_with(line, "shallow "))
        return NULL;
    if (streq(line, "push-cert"))
        return "it is signed, and a signed push cannot be judged; push with --no-signed";
    if ((digits != SHA1_DIGITS && digits != PUSH_ID_MAX) || line[digits] != ' ' ||
        strspn(line + digits + 1, HEX_DIGITS) != digits || line[2 * digits + 1] != ' ' ||
        !is_plain_ref(line + 2 * digits + 2))
        return MALFORMED;
    _Static_assert(PUSH_REF_MAX == 400, "the text below states the limit");
    if (strlen(line + 2 * digits + 2) > PUSH_REF_MAX)
        return "it has a ref of more than 400 bytes";
    memcpy(command.old, line, digits);
    memcpy(command.new, line + digits + 1, digits);
    command.deletes = strspn(command.new, "0") == digits;
    command.ref = copy_text(line + 2 * digits + 2);
    push->commands = grow(push->commands, push->count, sizeof(command));
    push->commands[push->count++] = command;
    return NULL;
}

/* Capabilities follow a zero byte. */
static const char *read_line(struct push *push, const char *data, size_t size)
{
    CLEANUP(freep) char *line = memcpy(allocate(size + 2, 1), data, size);
    const char *capabilities;

    if (line[size - 1] == '\n')
        line[size - 1] = '\0';
    capabilities = line + strlen(line) + 1;
    push->wants_report |= has_capability(capabilities, "report-status") ||
                          has_capability(capabilities, "report-status-v2");
    push->has_side_band |= has_capability(capabilities, "side-band-64k");
    return read_command(push, line);
}

/* An approval of one command must not cover a second. */
static bool has_repeated_ref(const struct push *push)
{
    CLEANUP(list_clear) struct list refs = {0};

    for (size_t i = 0; i < push->count; i++)
        list_add(&refs, push->commands[i].ref);
    list_sort(&refs);
    return refs.count < push->count;
}

int push_read(struct push *push, const char *body, size_t size, const char **problem)
{
    for (*problem = NULL; !*problem && size - push->size >= HEAD_SIZE;) {
        char head[HEAD_SIZE + 1] = "";
        size_t length = strtoul(memcpy(head, body + push->size, HEAD_SIZE), NULL, 16);

        _Static_assert(PUSH_SIZE_MAX == 1 << 20, "the text below states the limit");
        if (streq(head, "0000"))
            return (*problem = has_repeated_ref(push) ? MALFORMED : NULL) ? -EBADMSG : 0;
        if (strspn(head, HEX_DIGITS) != HEAD_SIZE || length <= HEAD_SIZE)
            *problem = MALFORMED;
        else if (push->size + length > PUSH_SIZE_MAX)
            *problem = "its list of refs is longer than 1 MiB; push fewer at once";
        else if (size - push->size < length)
            break;
        else if (!(*problem = read_line(push, body + push->size + HEAD_SIZE, length - HEAD_SIZE)))
            push->size += length;
    }
    return *problem ? -EBADMSG : -EAGAIN;
}

void push_clear(struct push *push)
{
    for (size_t i = 0; i < push->count; i++)
        free(push->commands[i].ref);
    free(push->commands);
    *push = (struct push){0};
}

/* In the side band, each line of the report is a packet within a packet. */
static void write_line(const struct push *push, const char *line, struct buffer *out)
{
    size_t length = *line ? HEAD_SIZE + strlen(line) : 0;

    if (push->has_side_band)
        buffer_printf(out, "%04zx\1", HEAD_SIZE + 1 + MAX(length, HEAD_SIZE));
    buffer_printf(out, "%04zx%s", length, line);
}

void push_write_refusal(const struct push *push, struct buffer *out)
{
    write_line(push, "unpack ok\n", out);
    for (size_t i = 0; i < push->count; i++) {
        const struct push_command *command = &push->commands[i];
        CLEANUP(freep)
        char *line = text_format("ng %s %.*s\n", command->ref, REASON_MAX,
                                 command->refusal ? command->refusal
                                                  : "paddock: another ref of this push is refused");

        write_line(push, line, out);
    }
    write_line(push, "", out);
    if (push->has_side_band)
        buffer_printf(out, "0000");
}
