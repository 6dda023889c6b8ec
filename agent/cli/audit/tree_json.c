/*
 * A session as one JSON object, written piece by piece. The programs are a flat list, since an
 * account could nest them deeper than a JSON parser follows.
 */
#include "agent/cli/audit/tree.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/member.h"
#include "agent/lib/reader/reader.h"

/* Drops the value. */
static void print(const char *before, json_t *value, size_t flags)
{
    CLEANUP(freep) char *text = must(json_dumps(value, JSON_COMPACT | flags));

    printf("%s%s", before, text);
    json_decref(value);
}

static json_t *number_or_null(uint64_t number)
{
    return number > 0 ? json_integer((json_int_t)number) : json_null();
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static json_t *describe_command(const struct tree_command *command)
{
    if (!command)
        return json_null();
    return json_pack("{ss ss ss sb ss? so}", "id", command->id, "text", command->text, "cwd",
                     command->cwd, "confined", command->confined, "reason",
                     text_or_null(command->reason), "status",
                     command->status < 0 ? json_null() : json_integer(command->status));
}

static json_t *describe_program(const struct tree_program *program, uint64_t depth)
{
    return json_pack("{sI so sI sI so so ss? ss? ss? sb sb sb so}", "id", (json_int_t)program->id,
                     "parent", number_or_null(program->parent->id), "depth", (json_int_t)depth,
                     "time", (json_int_t)program->time, "pid", number_or_null(program->pid), "ppid",
                     number_or_null(program->ppid), "exe", program->exe, "argv", program->argv,
                     "cwd", program->cwd, "replaces", program->replaces, "after_close",
                     program->after_close, "truncated", program->truncated, "command",
                     describe_command(program->command));
}

static json_t *bytes_or_null(int64_t bytes)
{
    return bytes < 0 ? json_null() : json_integer(bytes);
}

static json_t *describe_kind(const struct tree_effect *effect)
{
    const char *id = text_or_null(effect->id);
    json_int_t port = (json_int_t)effect->port;

    if (effect->kind == TREE_FILE)
        return json_pack("{ss ss?}", "action", effect->verb, "path", text_or_null(effect->object));
    if (effect->kind == TREE_CONNECTION)
        return json_pack("{ss? ss sI ss so so}", "id", id, "host", effect->object, "port", port,
                         "verdict", effect->verb, "bytes_in", bytes_or_null(effect->bytes_in),
                         "bytes_out", bytes_or_null(effect->bytes_out));
    if (effect->kind == TREE_REQUEST)
        return json_pack("{ss? ss sI ss ss ss so so}", "connection", id, "host", effect->object,
                         "port", port, "method", effect->method, "path", effect->path, "verdict",
                         effect->verb, "status", number_or_null(effect->status), "bytes_out",
                         bytes_or_null(effect->bytes_out));
    return json_pack("{ss? ss ss ss ss ss}", "connection", id, "repository", effect->object, "ref",
                     effect->ref, "old", effect->old, "new", effect->new, "verdict", effect->verb);
}

static json_t *describe_effect(const struct tree_effect *effect)
{
    json_t *item =
        json_pack("{sI sI}", "time", (json_int_t)effect->time, "count", (json_int_t)effect->count);

    json_object_update_new(item, describe_kind(effect));
    return item;
}

static void print_effects(const struct tree_program *program)
{
    static const char *const names[TREE_KINDS] = {"files", "connections", "requests", "pushes"};

    for (enum tree_kind kind = 0; kind < TREE_KINDS; kind++) {
        const char *before = "";

        printf(",\"%s\":[", names[kind]);
        for (const struct tree_effect *effect = program->effects; effect; effect = effect->next)
            if (effect->kind == kind) {
                print(before, describe_effect(effect), 0);
                before = ",";
            }
        putchar(']');
    }
}

static json_t *describe_session(const struct tree *tree)
{
    const json_t *login = tree->open ? tree->open : tree->close;
    const char *confined = member_text(login, "PADDOCK_CONFINED");

    return json_pack(
        "{ss* ss* ss? ss? ss? ss ss ss ss ss? ss? ss? so so so}", "unit",
        member_text(login, "PADDOCK_UNIT"), "task", member_text(tree->first, "PADDOCK_TASK"),
        "login_user", member_text(login, "PADDOCK_LOGIN_USER"), "ssh_key",
        member_text(login, "PADDOCK_SSH_KEY"), "ssh_key_id",
        member_text(login, "PADDOCK_SSH_KEY_ID"), "session",
        reader_text(tree->first, "PADDOCK_SESSION"), "account",
        reader_text(tree->first, "PADDOCK_ACCOUNT"), "host", reader_text(tree->first, "_HOSTNAME"),
        "boot", reader_text(tree->first, "_BOOT_ID"), "service",
        member_text(login, "PADDOCK_SERVICE"), "rhost", member_text(login, "PADDOCK_RHOST"),
        "ruser", member_text(login, "PADDOCK_RUSER"), "confined",
        confined ? json_boolean(!streq(confined, "no")) : json_null(), "opened",
        number_or_null(reader_time(tree->open)), "closed",
        number_or_null(reader_time(tree->close)));
}

static json_t *describe_task(const struct tree *tree)
{
    json_t *steps = json_array();
    const json_t *step;
    size_t i;

    json_array_foreach (tree->steps, i, step) {
        const char *action = member_text(step, "PADDOCK_ACTION");

        json_array_append_new(steps,
                              json_pack("{sI ss ss? ss? so}", "time", (json_int_t)reader_time(step),
                                        "action", action ? action : "killed", "login_user",
                                        member_text(step, "PADDOCK_LOGIN_USER"), "reason",
                                        member_text(step, "PADDOCK_REASON"), "count",
                                        number_or_null(reader_number(step, "PADDOCK_COUNT"))));
    }
    return json_pack("{ss ss ss so}", "task", reader_text(tree->first, "PADDOCK_TASK"), "account",
                     reader_text(tree->first, "PADDOCK_ACCOUNT"), "host",
                     reader_text(tree->first, "_HOSTNAME"), "steps", steps);
}

void tree_print_json(const struct tree *tree)
{
    const struct tree_program *program = &tree->top;
    uint64_t depth = 0;

    print("{", (tree->steps ? describe_task : describe_session)(tree), JSON_EMBED);
    print_effects(&tree->top);
    fputs(",\n\"programs\":[", stdout);
    while ((program = tree_walk(&tree->top, program, &depth))) {
        print(program == tree->top.children ? "\n{" : ",\n{", describe_program(program, depth - 1),
              JSON_EMBED);
        print_effects(program);
        putchar('}');
    }
    fputs("],\n\"refusals\":[", stdout);
    for (const struct tree_refusal *refusal = tree->refusals; refusal; refusal = refusal->next)
        print(refusal == tree->refusals ? "\n" : ",\n",
              json_pack("{sI ss ss?}", "time", (json_int_t)refusal->time, "reason", refusal->reason,
                        "command", text_or_null(refusal->command)),
              0);
    puts("]}");
}
