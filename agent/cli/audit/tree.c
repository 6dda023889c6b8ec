#include "agent/cli/audit/tree.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/designation.h"
#include "agent/lib/reader/reader.h"

struct tree *tree_new(bool is_task)
{
    struct tree *tree = allocate(1, sizeof(*tree));

    tree->store = (struct store)STORE_EMPTY;
    tree->connections = json_object();
    tree->commands = json_object();
    tree->steps = is_task ? json_array() : NULL;
    return tree;
}

void tree_freep(struct tree **tree)
{
    if (!*tree)
        return;
    json_decref((*tree)->first);
    json_decref((*tree)->steps);
    json_decref((*tree)->commands);
    json_decref((*tree)->open);
    json_decref((*tree)->close);
    json_decref((*tree)->connections);
    store_done(&(*tree)->store);
    free(take_ptr(tree));
}

static int keep(struct tree *tree, const json_t *record, const char *field, const char **kept)
{
    const char *text = reader_text(record, field);
    void *block;
    int result = store_take(&tree->store, strlen(text) + 1, &block);

    if (result == 0)
        *kept = memcpy(block, text, strlen(text) + 1);
    return result;
}

/* The link to the latest program of this process, or the empty link where it would go. */
static struct tree_program **find_holder(struct tree *tree, uint64_t pid)
{
    struct tree_program **link = &tree->holders[pid % TREE_BUCKETS];

    while (*link && (*link)->pid != pid)
        link = &(*link)->same_bucket;
    return link;
}

static int add_node(struct tree *tree, const json_t *record, struct tree_program *parent,
                    struct tree_program **added)
{
    uint64_t pid = reader_number(record, "PADDOCK_PID");
    struct tree_program *program, **link = find_holder(tree, pid);
    void *block;
    int result = store_take(&tree->store, sizeof(*program), &block);

    if (result < 0)
        return result;
    *added = program = block;
    *program = (struct tree_program){
        .parent = parent ? parent : &tree->top,
        .same_bucket = *link ? (*link)->same_bucket : NULL,
        .id = ++tree->n_programs,
        .time = reader_time(record),
        .pid = pid,
        .ppid = reader_number(record, "PADDOCK_PPID"),
        .after_close = tree->close != NULL,
    };
    if (pid > 0)
        *link = program;
    parent = program->parent;
    *(parent->last_child ? &parent->last_child->next : &parent->children) = program;
    parent->last_child = program;
    return 0;
}

static bool is_truncated(const json_t *record)
{
    return json_object_get(record, "PADDOCK_CUT") ||
           json_object_get(record, "PADDOCK_ARGV_OMITTED");
}

/*
 * No record says that a process has ended. An id that is known is taken for the same process, which
 * may have lost its parent meanwhile, unless it now has another parent that is known too.
 */
static int add_program(struct tree *tree, const json_t *record)
{
    uint64_t ppid = reader_number(record, "PADDOCK_PPID");
    struct tree_program *holder = *find_holder(tree, reader_number(record, "PADDOCK_PID"));
    struct tree_program *parent = *find_holder(tree, ppid), *program;
    bool replaces = holder && (!parent || holder->ppid == ppid);
    const char *id = reader_text(record, "PADDOCK_COMMAND_ID");
    int result;

    /* Root starts a command for a caller outside, so the first program is no child of that one's.
     */
    if (!holder && !parent && json_object_get(tree->commands, id))
        memcpy(&parent, json_string_value(json_object_get(tree->commands, id)), sizeof(void *));
    json_object_del(tree->commands, id);
    if ((result = add_node(tree, record, replaces ? holder : parent, &program)) < 0 ||
        (result = keep(tree, record, "PADDOCK_EXE", &program->exe)) < 0 ||
        (result = keep(tree, record, "PADDOCK_ARGV", &program->argv)) < 0)
        return result;
    program->replaces = replaces;
    program->truncated = is_truncated(record);
    return keep(tree, record, "PADDOCK_CWD", &program->cwd);
}

/* Any program can report a command, and only Paddock's shell is of no interest beside it. */
static int add_command(struct tree *tree, const json_t *record)
{
    struct tree_program *program = *find_holder(tree, reader_number(record, "PADDOCK_PID"));
    struct tree_command *command;
    void *block;
    int result;

    if (!program || program->command || !designation_is_paddock_shell(program->exe)) {
        if ((result = add_node(tree, record, program, &program)) < 0)
            return result;
        program->ppid = program->parent->ppid;
    }
    if ((result = store_take(&tree->store, sizeof(*command), &block)) < 0)
        return result;
    program->command = command = block;
    program->truncated |= is_truncated(record);
    json_object_set_new(tree->commands, reader_text(record, "PADDOCK_COMMAND_ID"),
                        json_stringn_nocheck((const char *)&program, sizeof(void *)));
    command->status = -1;
    command->confined = !streq(reader_text(record, "PADDOCK_CONFINED"), "no");
    if ((result = keep(tree, record, "PADDOCK_COMMAND_ID", &command->id)) < 0 ||
        (result = keep(tree, record, "PADDOCK_COMMAND", &command->text)) < 0 ||
        (result = keep(tree, record, "PADDOCK_CWD", &command->cwd)) < 0)
        return result;
    return keep(tree, record, "PADDOCK_REASON", &command->reason);
}

static void add_exit(struct tree *tree, const json_t *record)
{
    struct tree_program *program = *find_holder(tree, reader_number(record, "PADDOCK_PID"));

    while (program && program->replaces && !program->command)
        program = program->parent;
    if (program && program->command && json_object_get(record, "PADDOCK_STATUS") &&
        streq(program->command->id, reader_text(record, "PADDOCK_COMMAND_ID")))
        program->command->status = (int)reader_number(record, "PADDOCK_STATUS");
}

static int add_refusal(struct tree *tree, const json_t *record)
{
    struct tree_refusal *refusal;
    void *block;
    int result = store_take(&tree->store, sizeof(*refusal), &block);

    if (result < 0)
        return result;
    refusal = block;
    refusal->time = reader_time(record);
    *(tree->last_refusal ? &tree->last_refusal->next : &tree->refusals) = refusal;
    tree->last_refusal = refusal;
    result = keep(tree, record, "PADDOCK_REASON", &refusal->reason);
    return result < 0 ? result : keep(tree, record, "PADDOCK_COMMAND", &refusal->command);
}

static int keep_texts(struct tree *tree, const json_t *record, struct tree_effect *effect)
{
    static const char *const objects[] = {[TREE_FILE] = "PADDOCK_PATH",
                                          [TREE_CONNECTION] = "PADDOCK_HOST",
                                          [TREE_REQUEST] = "PADDOCK_HOST",
                                          [TREE_PUSH] = "PADDOCK_REPOSITORY"};
    const struct {
        bool applies;
        const char *field, **kept;
    } texts[] = {
        {true, effect->kind == TREE_FILE ? "PADDOCK_ACTION" : "PADDOCK_VERDICT", &effect->verb},
        {true, objects[effect->kind], &effect->object},
        {true, "PADDOCK_CONNECTION_ID", &effect->id},
        {effect->kind == TREE_REQUEST, "PADDOCK_METHOD", &effect->method},
        {effect->kind == TREE_REQUEST, "PADDOCK_PATH", &effect->path},
        {effect->kind == TREE_PUSH, "PADDOCK_REF", &effect->ref},
        {effect->kind == TREE_PUSH, "PADDOCK_OLD", &effect->old},
        {effect->kind == TREE_PUSH, "PADDOCK_NEW", &effect->new},
    };
    int result = 0;

    for (size_t i = 0; result == 0 && i < COUNT(texts); i++)
        if (texts[i].applies)
            result = keep(tree, record, texts[i].field, texts[i].kept);
    return result;
}

/* A process that has started no program of its own is shown with its parent. */
static int add_effect(struct tree *tree, const json_t *record, enum tree_kind kind)
{
    struct tree_program *program = *find_holder(tree, reader_number(record, "PADDOCK_PID"));
    const char *id = reader_text(record, "PADDOCK_CONNECTION_ID");
    bool opens = kind == TREE_CONNECTION && streq(reader_text(record, "PADDOCK_VERDICT"), "allow");
    struct tree_effect *effect;
    void *block;
    int result;

    if (opens && json_object_get(tree->connections, id))
        return 0;
    if (!program && !(program = *find_holder(tree, reader_number(record, "PADDOCK_PPID"))))
        program = &tree->top;
    if ((result = store_take(&tree->store, sizeof(*effect), &block)) < 0)
        return result;
    effect = block;
    *effect = (struct tree_effect){NULL,
                                   kind,
                                   reader_time(record),
                                   reader_number(record, "PADDOCK_COUNT"),
                                   reader_number(record, "PADDOCK_PORT"),
                                   reader_number(record, "PADDOCK_STATUS"),
                                   .bytes_in = -1,
                                   .bytes_out = -1};
    *(program->last_effect ? &program->last_effect->next : &program->effects) = effect;
    program->last_effect = effect;
    if (*id && opens)
        json_object_set_new(tree->connections, id,
                            json_stringn_nocheck((const char *)&effect, sizeof(block)));
    if (kind == TREE_REQUEST && json_object_get(record, "PADDOCK_BYTES_OUT"))
        effect->bytes_out = (int64_t)reader_number(record, "PADDOCK_BYTES_OUT");
    return keep_texts(tree, record, effect);
}

static void close_connection(struct tree *tree, const json_t *record)
{
    const char *id = reader_text(record, "PADDOCK_CONNECTION_ID");
    const char *address = json_string_value(json_object_get(tree->connections, id));
    struct tree_effect *effect;

    if (address && json_object_get(record, "PADDOCK_BYTES_OUT")) {
        memcpy(&effect, address, sizeof(void *));
        effect->bytes_in = (int64_t)reader_number(record, "PADDOCK_BYTES_IN");
        effect->bytes_out = (int64_t)reader_number(record, "PADDOCK_BYTES_OUT");
    }
    json_object_del(tree->connections, id);
}

int tree_add(struct tree *tree, json_t *record)
{
    const char *event = reader_text(record, "PADDOCK_EVENT");

    if (!tree->first)
        tree->first = json_incref(record);
    if (tree->steps && (streq(event, "task") || streq(event, "killed")))
        return json_array_append(tree->steps, record);
    if (tree->steps && starts_with(event, "session-"))
        return 0;
    if (streq(event, "exec"))
        return add_program(tree, record);
    if (streq(event, "command"))
        return add_command(tree, record);
    if (streq(event, "refused"))
        return add_refusal(tree, record);
    if (streq(event, "file") || streq(event, "egress"))
        return add_effect(tree, record, streq(event, "file") ? TREE_FILE : TREE_CONNECTION);
    if (streq(event, "request") || streq(event, "push"))
        return add_effect(tree, record, streq(event, "push") ? TREE_PUSH : TREE_REQUEST);
    if (streq(event, "egress-close"))
        close_connection(tree, record);
    else if (streq(event, "exit"))
        add_exit(tree, record);
    else if (streq(event, "session-open") && !tree->open)
        tree->open = json_incref(record);
    else if (streq(event, "session-close") && !tree->close)
        tree->close = json_incref(record);
    return 0;
}

const struct tree_program *tree_walk(const struct tree_program *root,
                                     const struct tree_program *program, uint64_t *depth)
{
    if (program->children) {
        ++*depth;
        return program->children;
    }
    for (; program != root && !program->next; program = program->parent)
        --*depth;
    return program == root ? NULL : program->next;
}
