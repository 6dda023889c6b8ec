#include "agent/inspect/ruled.h"

#include "agent/inspect/proc.h"
#include "agent/lib/designation.h"
#include "agent/lib/invocation.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "managed/command.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SIZE_MAX_OF_RULES (16 << 20)

/* A nested sandbox that lacks the file is held to the last one seen. */
static const struct list *read_patterns(int root)
{
    static struct list patterns;
    static ino_t known;
    const char *path = &SANDBOX_FILES_DIR "/" STORE_PROGRAM_RULES[1];
    CLEANUP(freep) char *text = NULL;
    CLEANUP(closep) int fd = -1;
    struct stat file;

    if (fstatat(root, path, &file, 0) < 0 || file.st_ino == known || !S_ISREG(file.st_mode) ||
        file.st_size > SIZE_MAX_OF_RULES ||
        (fd = openat(root, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0 || fstat(fd, &file) < 0 ||
        file.st_size > SIZE_MAX_OF_RULES ||
        read(fd, text = allocate(file.st_size + 1, 1), file.st_size) < 0)
        return &patterns;
    known = file.st_ino;
    list_clear(&patterns);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            list_add(&patterns, line);
    return &patterns;
}

static bool is_matched(const struct list *patterns, const struct list *words)
{
    CLEANUP(freep) char *whole = must(invocation_quote((const char *const *)words->items));
    CLEANUP(freep) char *text = command_unwrap(whole);

    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];

        /* Most patterns are about some other program, and need no reading of the text. */
        if (memmem(text, strlen(text), pattern, strcspn(pattern, " *:'")) &&
            command_matches_part(pattern, text))
            return true;
    }
    return false;
}

/* Paddock's shell asks for itself, and for what it or a monitor then starts. */
static bool is_judged(const struct exec_call *call)
{
    CLEANUP(freep) char *caller = proc_link(call->process, "exe");

    return designation_is_paddock_shell(call->program) ||
           (caller && (starts_with(caller, PADDOCK_SHELL) ||
                       starts_with(caller, PADDOCK_LIBEXEC_DIR "/paddock-monitor")));
}

void ruled_find(const struct exec_call *call, struct list *words)
{
    const struct list *patterns = read_patterns(call->root);
    const char *names[] = {call->arguments[0], basename(call->program)};

    for (size_t i = 0; patterns->count > 0 && call->arguments[0] && i < COUNT(names); i++) {
        list_add(words, names[i]);
        for (char **word = call->arguments + 1; *word; word++)
            list_add(words, *word);
        if (is_matched(patterns, words) && !is_judged(call))
            return;
        list_clear(words);
    }
}
