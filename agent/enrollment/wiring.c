#include "agent/enrollment/wiring.h"

#include "agent/enrollment/order.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <fnmatch.h>

#define RUN_SETUP "run \"paddock setup\""

const struct wiring_place wiring_system = {"/etc/pam.d", "/usr/lib/pam.d",
                                           PADDOCK_PAM_DIR "/" MODULE};

/*
 * Debian's shared files, which cover a service that is installed later until it has lines of its
 * own. authselect's shared files are generated, so there each service gets a line.
 */
static const struct rule shared_files[] = {
    {"common-account", STACK_ACCOUNT},
    {"common-session", STACK_SESSION},
    {"common-session-noninteractive", STACK_SESSION},
};

/*
 * sshd shows a refusal from the account hook on stderr. "other" stands in for any service without a
 * file. A file comes before those that include it.
 */
static const struct rule entry_points[] = {
    {"sshd", STACK_ACCOUNT},
    {"sshd", STACK_SESSION, .joins = true},
    {"login", STACK_SESSION, .joins = true},
    {"remote", STACK_SESSION, .joins = true},
    {"su", STACK_SESSION, .joins = true},
    {"su-l", STACK_SESSION, .joins = true},
    {"runuser", STACK_SESSION, .joins = true},
    {"runuser-l", STACK_SESSION, .joins = true},
    {"sudo", STACK_SESSION, .joins = true},
    {"sudo-i", STACK_SESSION, .joins = true},
    {"cron", STACK_SESSION, .joins = true},
    {"crond", STACK_SESSION, .joins = true},
    {"atd", STACK_SESSION, .joins = true},
    {"other", STACK_SESSION},
};

struct work {
    const struct wiring_place *place;
    struct stack_set set;
    json_t *services; /* the names in both folders, as keys */
    json_t *report;
    int folder;
};

/* Frees the problem and the fix. */
static void add_finding(struct work *work, const char *list, const char *service, char *problem,
                        char *fix)
{
    CLEANUP(freep) char *name = text_escape(service);
    CLEANUP(freep) char *what = text_escape(problem), *how = text_escape(fix);
    json_t *finding = json_pack("{ss ss ss}", "service", name, "problem", what, "fix", how);

    json_array_append_new(json_object_get(work->report, list), must(finding));
    free(problem);
    free(fix);
}

/* Reading stacks */

static bool has_guard(const struct stack_file *file, enum stack_type type)
{
    for (size_t i = 0; i < file->n_lines; i++)
        if (file->lines[i].type == type && order_is_guard(&file->lines[i]))
            return true;
    return false;
}

/* A service that is not installed is in order. One with no line of the type uses "other". */
static int check_service(struct work *work, const struct rule *rule, char **problem)
{
    struct stack_file *file = NULL;
    struct stack stack;
    int result = stack_open(&work->set, rule->name, &file);

    if (result == -ENOENT)
        return 0;
    if (result < 0)
        return text_fail(problem, result, "its file cannot be read: %m");
    if ((result = stack_expand(&work->set, file, rule->type, &stack, problem)) < 0)
        return result;
    if (stack.count > 0)
        return order_check(&stack, rule, problem);
    if (stack_open(&work->set, "other", &file) == 0 &&
        (result = stack_expand(&work->set, file, rule->type, &stack, problem)) < 0)
        return result;
    return stack.count > 0 ? order_check(&stack, &(struct rule){"other", rule->type}, problem) : 0;
}

static bool is_in_order(struct work *work, const struct rule *rule)
{
    CLEANUP(freep) char *problem = NULL;

    return check_service(work, rule, &problem) == 0;
}

static bool expands(struct work *work, const char *name, enum stack_type type, struct stack *stack)
{
    CLEANUP(freep) char *error = NULL;
    struct stack_file *file = NULL;

    return stack_open(&work->set, name, &file) == 0 &&
           stack_expand(&work->set, file, type, stack, &error) == 0 && stack->count > 0;
}

/* A jump counts lines, so adding or removing one under it would change it for every account. */
static const struct stack_line *
find_jump_over_ours(struct work *work, const struct stack_file *file, enum stack_type type)
{
    const struct stack_line *jump = NULL;
    struct stack stack;
    const char *name;
    json_t *unused;

    json_object_foreach (work->services, name, unused) {
        if (!expands(work, name, type, &stack))
            continue;
        for (size_t i = 0; i < stack.count; i++)
            if (stack.lines[i]->file == file && order_is_ours(stack.lines[i]) &&
                (jump = order_find_skip(&stack, i, false)))
                return jump;
    }
    return NULL;
}

static bool is_included(struct work *work, const char *name)
{
    for (const struct stack_file *file = work->set.files; file; file = file->next)
        for (size_t i = 0; i < file->n_lines; i++)
            if (streq(file->lines[i].target, name))
                return true;
    return false;
}

/* One that opens sessions, but is neither a known entry point nor a part of another's stack. */
static bool is_other_service(struct work *work, const char *name)
{
    struct stack stack;

    for (size_t i = 0; i < COUNT(entry_points); i++)
        if (streq(name, entry_points[i].name))
            return false;
    return fnmatch("*-auth", name, 0) != 0 && !is_included(work, name) &&
           expands(work, name, STACK_SESSION, &stack);
}

/* Changing stacks, in memory */

/* Above or below pam-auth-update's block, where that tool leaves it. */
static void insert(struct stack_file *file, enum stack_type type, bool on_top, const char *rest,
                   const char *role, const char *service)
{
    size_t at = on_top ? 0 : strlen(file->text);
    CLEANUP(freep) char *line = NULL;

    if (on_top && starts_with(file->text, "#%PAM"))
        at = strcspn(file->text, "\n") + 1;
    line = text_format("%s%s\t%s%s%s\t" SIGNATURE "\n",
                       at > 0 && file->text[at - 1] != '\n' ? "\n" : "", stack_type_names[type],
                       rest, role, service);
    stack_edit(file, at, at, line);
}

/* A pair takes the place of the lines that an earlier setup gave the service. */
static void insert_pair(struct stack_file *file, const char *service)
{
    for (size_t i = file->n_lines; i-- > 0;) {
        const struct stack_line *line = &file->lines[i];
        const char *owner = strchr(line->argument, '=');

        if (line->type == STACK_SESSION && order_is_ours(line) && order_line_has(line, SIGNATURE) &&
            (!owner || streq(owner + 1, service)))
            stack_edit(file, line->start, line->end, "");
    }
    insert(file, STACK_SESSION, true, GUARD, " first=", service);
    insert(file, STACK_SESSION, false, JOIN, " last=", service);
}

/* With `must_cure`, a change that does not put the stack in order is taken back. */
static void add_line(struct work *work, const struct rule *rule, bool must_cure)
{
    CLEANUP(freep) char *before = NULL;
    struct stack_file *file = NULL;
    struct stack stack;

    /* Alone in a stack, the module would turn everybody else away. */
    if (!expands(work, rule->name, rule->type, &stack) ||
        stack_open(&work->set, rule->name, &file) < 0 || !file->editable ||
        find_jump_over_ours(work, file, rule->type))
        return;
    before = copy_text(file->text);
    if (rule->joins)
        insert_pair(file, rule->name);
    else
        insert(file, rule->type, rule->type == STACK_ACCOUNT, GUARD, "", "");
    if (find_jump_over_ours(work, file, rule->type) || (must_cure && !is_in_order(work, rule)))
        stack_edit(file, 0, strlen(file->text), before);
}

/* One line for another, so no jump changes. */
static void replace_line(struct stack_file *file, const struct stack_line *line, const char *rest)
{
    CLEANUP(freep) char *text = text_format("%s\t%s\n", stack_type_names[line->type], rest);

    stack_edit(file, line->start, line->end, text);
}

static void lift_bars(struct work *work)
{
    for (struct stack_file *file = work->set.files; file; file = file->next)
        for (size_t i = file->n_lines; i-- > 0 && file->editable;)
            if (file->lines[i].type != STACK_ANY && order_line_has(&file->lines[i], BAR))
                replace_line(file, &file->lines[i], GUARD "\t" SIGNATURE);
}

static void add_lines(struct work *work)
{
    struct stack_file *file = NULL;
    const char *name;
    json_t *unused;

    for (const struct rule *rule = shared_files; rule < shared_files + COUNT(shared_files); rule++)
        if (stack_open(&work->set, rule->name, &file) == 0 && !has_guard(file, rule->type))
            add_line(work, rule, false);
    for (const struct rule *rule = entry_points; rule < entry_points + COUNT(entry_points); rule++)
        if (!is_in_order(work, rule))
            add_line(work, rule, true);
    json_object_foreach (work->services, name, unused) {
        const struct rule rule = {name, STACK_SESSION};

        if (is_other_service(work, name) && !is_in_order(work, &rule))
            add_line(work, &rule, true);
    }
}

static void remove_lines(struct work *work, struct stack_file *file, bool bar)
{
    for (size_t i = file->n_lines; i-- > 0;) {
        const struct stack_line *line = &file->lines[i], *jump = NULL;

        if (!order_is_ours(line))
            continue;
        if (!file->editable)
            add_finding(work, "problems", basename(file->path),
                        text_format("%s:%u names " MODULE ", and is another tool's file",
                                    file->path, line->number),
                        copy_text("remove the line with that tool"));
        else if (bar && line->type != STACK_ANY)
            replace_line(file, line, BAR);
        else if ((jump = find_jump_over_ours(work, file, line->type)))
            add_finding(work, "problems", basename(file->path),
                        text_format("%s:%u jumps over " MODULE, jump->file->path, jump->number),
                        text_format("remove %s:%u and correct the jump", file->path, line->number));
        else
            stack_edit(file, line->start, line->end, "");
    }
}

/* Reports */

static char *line_to_add(struct work *work, const struct rule *rule)
{
    if (rule->joins)
        return text_format(
            "in %s/%s, make \"session requisite " MODULE " first=%s\" the first session line and "
            "\"session [success=done ignore=ignore default=die] " MODULE " last=%s\" the last, "
            "with no jump or \"sufficient\" line that skips it",
            work->place->folder, rule->name, rule->name, rule->name);
    if (rule->type == STACK_ACCOUNT)
        return text_format("make \"account requisite " MODULE "\" the first account line of %s/%s",
                           work->place->folder, rule->name);
    return text_format("add \"session requisite " MODULE "\" to %s/%s or a file that it includes, "
                       "where no jump or \"sufficient\" line skips it",
                       work->place->folder, rule->name);
}

/* Any file that setup could mend is mended by now, if `by_hand`. */
static void report_on(struct work *work, const struct rule *rule, const char *list, bool by_hand)
{
    char *problem = NULL;

    if (check_service(work, rule, &problem) < 0)
        add_finding(work, list, rule->name, problem,
                    by_hand ? line_to_add(work, rule) : copy_text(RUN_SETUP));
}

static void report_on_all(struct work *work, bool by_hand)
{
    const char *name;
    json_t *unused;

    if (access(work->place->module, R_OK) < 0)
        add_finding(work, "problems", "all",
                    text_format("%s: %s", work->place->module, strerror(errno)),
                    copy_text("install Paddock again"));
    for (size_t i = 0; i < COUNT(entry_points); i++)
        report_on(work, &entry_points[i], "problems", by_hand);
    json_object_foreach (work->services, name, unused)
        if (is_other_service(work, name))
            report_on(work, &(struct rule){name, STACK_SESSION}, "warnings", true);
}

bool wiring_is_sound(const json_t *report)
{
    return report && json_array_size(json_object_get(report, "problems")) == 0;
}

/* Each file is valid with or without the others' changes, so a crash between two does no harm. */
static void save_files(struct work *work)
{
    for (const struct stack_file *file = work->set.files; file; file = file->next) {
        int result;

        if (!wiring_is_sound(work->report))
            break;
        if (streq(file->text, file->saved))
            continue;
        if ((result = stack_save(file)) < 0)
            add_finding(work, "problems", basename(file->path),
                        text_format("cannot write %s: %s", file->path, strerror(-result)),
                        copy_text("mend that and try again"));
        else
            json_array_append_new(json_object_get(work->report, "files"), json_string(file->path));
    }
    fsync(work->folder);
}

static int is_service_name(const struct dirent *entry)
{
    static const char *const leftovers[] = {".*",        "*~",    "*.dpkg-*", "*.rpm*",
                                            "*.pam-old", "*.bak", "*.orig"};

    for (size_t i = 0; i < COUNT(leftovers); i++)
        if (fnmatch(leftovers[i], entry->d_name, 0) == 0)
            return 0;
    return 1;
}

static void read_folder(struct work *work, const char *folder)
{
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_service_name, alphasort);
    struct stack_file *file = NULL;

    for (int i = 0; i < count; i++) {
        if (stack_open(&work->set, entries[i]->d_name, &file) == 0)
            json_object_set_new(work->services, entries[i]->d_name, json_null());
        free(entries[i]);
    }
}

static void begin(struct work *work, const struct wiring_place *place)
{
    *work = (struct work){
        .place = place,
        .set = {place->folder, place->vendor_folder},
        .services = json_object(),
        .report = json_pack("{s[] s[] s[]}", "problems", "warnings", "files"),
        .folder = open(place->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
    };
    if (work->folder < 0)
        add_finding(work, "problems", "all", text_format("%s: %s", place->folder, strerror(errno)),
                    copy_text("Paddock needs Linux-PAM with one file for each service"));
    read_folder(work, place->folder);
    read_folder(work, place->vendor_folder);
}

static json_t *finish(struct work *work)
{
    stack_set_done(&work->set);
    json_decref(work->services);
    closep(&work->folder);
    return work->report;
}

json_t *wiring_verify(const struct wiring_place *place)
{
    struct work work;

    begin(&work, place);
    report_on_all(&work, false);
    return finish(&work);
}

bool wiring_is_present(const struct wiring_place *place)
{
    struct work work;
    bool found = false;

    begin(&work, place);
    for (const struct stack_file *file = work.set.files; file; file = file->next)
        for (size_t i = 0; i < file->n_lines; i++)
            found |= order_is_ours(&file->lines[i]);
    json_decref(finish(&work));
    return found;
}

json_t *wiring_add(const struct wiring_place *place)
{
    struct work work;

    begin(&work, place);
    lift_bars(&work);
    add_lines(&work);
    report_on_all(&work, true);
    save_files(&work);
    return finish(&work);
}

json_t *wiring_remove(const struct wiring_place *place, bool bar)
{
    struct work work;

    begin(&work, place);
    for (struct stack_file *file = work.set.files; file; file = file->next)
        remove_lines(&work, file, bar);
    save_files(&work);
    return finish(&work);
}
