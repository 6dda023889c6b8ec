/*
 * A session for a person to read. Each line has Paddock's own words first and the account's text
 * last, escaped, so that the one cannot pass for the other.
 */
#include "agent/cli/audit/tree.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define UNFOLDED_MAX 40          /* programs in a tree that is shown whole */
#define REPEATS_SHOWN 2          /* of one program under one parent, in a larger tree */
#define INDENTED_MAX 16          /* levels; deeper ones are numbered */
#define PATHS_SIZE_MAX (1 << 18) /* programs whose paths come after so many bytes never fold */
#define EFFECTS_SHOWN 6          /* of each kind, for one program */
#define CUT_MARK "..."

struct screen {
    size_t width; /* 0 if lines may have any length */
    bool folds;
    json_t *paths; /* the set of those that have been shown */
    size_t paths_size;
    uint64_t n_folded;
};

/* A line that wrapped could imitate the next. No character has more columns than bytes. */
static PRINTF_LIKE(2) void print_line(const struct screen *screen, const char *format, ...)
{
    CLEANUP(freep) char *line = NULL, *safe = NULL;
    va_list arguments;
    size_t length;

    va_start(arguments, format);
    line = text_format_list(format, arguments);
    va_end(arguments);
    safe = text_escape(line);
    if (screen->width <= strlen(CUT_MARK) || strlen(safe) <= screen->width) {
        puts(safe);
        return;
    }
    for (length = screen->width - strlen(CUT_MARK); (safe[length] & 0xc0) == 0x80;)
        length--;
    printf("%.*s" CUT_MARK "\n", (int)length, safe);
}

static const char *time_of_day(uint64_t usec, char text[TIMESTAMP_TEXT_SIZE])
{
    time_t seconds = (time_t)(usec / SECOND);
    struct tm fields;

    return localtime_r(&seconds, &fields) && strftime(text, TIMESTAMP_TEXT_SIZE, "%T", &fields)
               ? text
               : "-";
}

/* The caller chooses the first argument freely, so it is left out only if it names the program. */
static char *describe_program(const struct tree_program *program)
{
    size_t length = strcspn(program->argv, " '");
    CLEANUP(freep) char *first = must(strndup(program->argv, length));

    if (program->argv[length] != '\'' && streq(basename(first), basename(program->exe)))
        return text_format("%s%s", program->exe, program->argv + length);
    return text_format("%s, as: %s", program->exe, program->argv);
}

static void note_path(struct screen *screen, const char *path)
{
    if (!path || json_object_get(screen->paths, path) || screen->paths_size > PATHS_SIZE_MAX)
        return;
    screen->paths_size += strlen(path);
    json_object_set_new(screen->paths, path, json_true());
}

static void print_effect(const struct screen *screen, const struct tree_effect *effect, int indent)
{
    bool is_allowed = streq(effect->verb, "allow");
    char detail[96] = "";

    if (effect->count > 1 && effect->bytes_in < 0)
        snprintf(detail, sizeof(detail), " (%" PRIu64 " times)", effect->count);
    else if (effect->kind == TREE_CONNECTION && effect->bytes_out >= 0)
        snprintf(detail, sizeof(detail), " (sent %" PRId64 ", received %" PRId64 ")",
                 effect->bytes_out, effect->bytes_in);
    else if (is_allowed && effect->status > 0)
        snprintf(detail, sizeof(detail), " (status %" PRIu64 ")", effect->status);
    if (effect->kind == TREE_FILE)
        print_line(screen, "%*s> %s%s %s", indent, "", effect->verb, detail, effect->object);
    else if (effect->kind == TREE_CONNECTION)
        print_line(screen, "%*s> %s%s %s:%" PRIu64, indent, "", is_allowed ? "connect" : "DENIED",
                   detail, effect->object, effect->port);
    else if (effect->kind == TREE_REQUEST)
        print_line(screen, "%*s> %srequest%s %s %s:%" PRIu64 "%s", indent, "",
                   is_allowed ? "" : "DENIED ", detail, effect->method, effect->object,
                   effect->port, effect->path);
    else
        print_line(screen, "%*s> %spush %s %s", indent, "", is_allowed ? "" : "DENIED ",
                   effect->object, effect->ref);
}

/* One program can make hundreds of requests, so those that were denied are counted by themselves.
 */
static void print_effects(const struct screen *screen, const struct tree_program *program,
                          uint64_t depth)
{
    static const char *const names[TREE_KINDS + 1] = {"file records", "connections", "requests",
                                                      "pushes", "denied requests"};
    int indent = 24 + 2 * (int)MIN(depth, INDENTED_MAX);
    uint64_t counts[COUNT(names)] = {0};

    for (const struct tree_effect *effect = program->effects; effect; effect = effect->next) {
        bool is_apart = effect->kind == TREE_REQUEST && !streq(effect->verb, "allow");

        if (++counts[is_apart ? TREE_KINDS : effect->kind] <= EFFECTS_SHOWN)
            print_effect(screen, effect, indent);
    }
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i] > EFFECTS_SHOWN)
            print_line(screen, "%*s> + %" PRIu64 " more %s", indent, "", counts[i] - EFFECTS_SHOWN,
                       names[i]);
}

static void print_program(struct screen *screen, const struct tree_program *program, uint64_t depth)
{
    const struct tree_command *command = program->command;
    CLEANUP(freep)
    char *text = command ? text_format("$ %s", command->text) : describe_program(program);
    char time[TIMESTAMP_TEXT_SIZE], status[16] = "", level[32] = "";

    if (command && command->status >= 0)
        snprintf(status, sizeof(status), "%d", command->status);
    if (depth > INDENTED_MAX)
        snprintf(level, sizeof(level), "[%" PRIu64 "] ", depth);
    print_line(screen, "%-8s %7" PRIu64 " %4s %*s%s%s%s%s%s%s", time_of_day(program->time, time),
               program->pid, status, 2 * (int)MIN(depth, INDENTED_MAX), "", level,
               program->after_close && !program->parent->after_close ? "(after the close) " : "",
               program->truncated ? "(truncated) " : "",
               command && !command->confined ? "UNCONFINED " : "", program->replaces ? "exec " : "",
               text);
    print_effects(screen, program, depth);
    if (!command)
        note_path(screen, program->exe);
}

/* Whether nothing in this branch is a command, has an effect, or is a program that has not been
 * shown yet. */
static bool is_familiar(const struct screen *screen, const struct tree_program *root)
{
    uint64_t depth = 0;

    for (const struct tree_program *at = root; at; at = tree_walk(root, at, &depth))
        if (at->command || at->effects || !json_object_get(screen->paths, at->exe))
            return false;
    return true;
}

static json_int_t count_in(json_t *tally, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(tally, key)) + 1;

    json_object_set_new(tally, key, json_integer(count));
    return count;
}

static void print_folded(struct screen *screen, json_t *folded, uint64_t depth)
{
    CLEANUP(freep) char *names = NULL;
    size_t size;
    FILE *list = must(open_memstream(&names, &size));
    uint64_t total = 0;
    const char *name;
    json_t *count;

    json_object_foreach (folded, name, count) {
        fprintf(list, "%s%s (%lld)", total ? ", " : "", name, json_integer_value(count));
        total += json_integer_value(count);
    }
    fclose(list);
    if (total > 0)
        print_line(screen, "%*s+ %" PRIu64 " more: %s", 22 + 2 * (int)depth, "", total, names);
    screen->n_folded += total;
}

static void print_children(struct screen *screen, const struct tree_program *parent, uint64_t depth)
{
    json_auto_t *repeats = json_object(), *folded = json_object();

    for (const struct tree_program *child = parent->children; child; child = child->next) {
        const struct tree_program *at = child;
        uint64_t level = depth;

        if (screen->folds && !child->command && json_object_get(screen->paths, child->exe) &&
            json_integer_value(json_object_get(repeats, child->exe)) >= REPEATS_SHOWN &&
            is_familiar(screen, child)) {
            for (; at; at = tree_walk(child, at, &level))
                count_in(folded, basename(at->exe));
            continue;
        }
        print_program(screen, child, depth);
        if (!child->command && json_object_get(screen->paths, child->exe))
            count_in(repeats, child->exe);
        if (depth < INDENTED_MAX)
            print_children(screen, child, depth + 1);
        else
            while ((at = tree_walk(child, at, &level)))
                print_program(screen, at, level);
    }
    print_folded(screen, folded, depth);
}

static void print_task_heading(const struct screen *screen, const struct tree *tree)
{
    char time[TIMESTAMP_TEXT_SIZE];
    const json_t *step;
    size_t i;

    print_line(screen, "Task %s of %s on %s", reader_text(tree->first, "PADDOCK_TASK"),
               reader_text(tree->first, "PADDOCK_ACCOUNT"), reader_text(tree->first, "_HOSTNAME"));
    json_array_foreach (tree->steps, i, step) {
        const char *action = reader_text(step, "PADDOCK_ACTION"),
                   *count = reader_text(step, "PADDOCK_COUNT");
        const char *user = reader_text(step, "PADDOCK_LOGIN_USER"),
                   *reason = reader_text(step, "PADDOCK_REASON");

        print_line(screen, "%s %s%s%s%s%s%s%s%s", timestamp_format(reader_time(step), time),
                   *action ? action : "killed", *count ? " " : "", count,
                   !*count   ? ""
                   : *action ? " files"
                             : " processes",
                   *user ? " by " : "", user, *reason ? ": " : "", reason);
    }
}

static void print_heading(const struct screen *screen, const struct tree *tree)
{
    const json_t *login = tree->open ? tree->open : tree->close;
    const char *key = reader_text(login, "PADDOCK_SSH_KEY"),
               *identity = reader_text(login, "PADDOCK_SSH_KEY_ID");
    const char *user = reader_text(login, json_object_get(login, "PADDOCK_LOGIN_USER")
                                              ? "PADDOCK_LOGIN_USER"
                                              : "PADDOCK_RUSER"),
               *from = reader_text(login, "PADDOCK_RHOST");
    char opened[TIMESTAMP_TEXT_SIZE], closed[TIMESTAMP_TEXT_SIZE];

    print_line(screen, "Session %s of %s on %s", reader_text(tree->first, "PADDOCK_SESSION"),
               reader_text(tree->first, "PADDOCK_ACCOUNT"), reader_text(tree->first, "_HOSTNAME"));
    if (login)
        print_line(screen, "%s %s%s%s%s%s",
                   streq(reader_text(login, "PADDOCK_CONFINED"), "no") ? "UNCONFINED, through"
                                                                       : "Through",
                   reader_text(login, "PADDOCK_SERVICE"), *user ? " by " : "", user,
                   *from ? " from " : "", from);
    if (*reader_text(login, "PADDOCK_UNIT"))
        print_line(screen, "In the unit %s", reader_text(login, "PADDOCK_UNIT"));
    if (*reader_text(tree->first, "PADDOCK_TASK"))
        print_line(screen, "In the task %s", reader_text(tree->first, "PADDOCK_TASK"));
    if (*key)
        print_line(screen, "With the key %s%s%s", key, *identity ? ", certified as " : "",
                   identity);
    print_line(screen, "Opened %s, closed %s",
               tree->open ? timestamp_format(reader_time(tree->open), opened) : "(no record)",
               tree->close ? timestamp_format(reader_time(tree->close), closed) : "(no record)");
}

void tree_print_text(const struct tree *tree)
{
    json_auto_t *paths = json_object();
    struct screen screen = {.folds = tree->n_programs > UNFOLDED_MAX, .paths = paths};
    char time[TIMESTAMP_TEXT_SIZE];
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        screen.width = size.ws_col;
    (tree->steps ? print_task_heading : print_heading)(&screen, tree);
    puts(tree->n_programs ? "\nTIME         PID EXIT PROGRAM" : "\nNo program is on record.");
    print_children(&screen, &tree->top, 0);
    if (tree->top.effects)
        puts("By processes that started no program:");
    print_effects(&screen, &tree->top, 0);
    for (const struct tree_refusal *refusal = tree->refusals; refusal; refusal = refusal->next)
        print_line(&screen, "%-21s REFUSED %s%s%s", time_of_day(refusal->time, time),
                   refusal->reason, *refusal->command ? ": $ " : "", refusal->command);
    if (screen.n_folded > 0)
        printf("\n%" PRIu64 " of %" PRIu64 " programs are folded; --json lists them all.\n",
               screen.n_folded, tree->n_programs);
}
