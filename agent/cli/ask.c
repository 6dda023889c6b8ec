#include "agent/cli/ask.h"

#include "agent/lib/call.h"
#include "agent/lib/list.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/base/base.h"

#include <fcntl.h>
#include <sys/file.h>

/* Takes the connection. */
static json_t *read_report(int connection, const struct wire_message *answer, bool quietly)
{
    CLEANUP(freep) char *failure = connection < 0 ? call_failure(connection) : NULL;
    const char *text = connection < 0 ? failure : wire_get(answer, WIRE_TEXT);
    json_t *report = NULL;

    if (connection >= 0 && answer->header.type == WIRE_DONE)
        report = json_loads(take_ptr(&text), 0, NULL);
    if (!report && !quietly)
        cli_fail("%s", text ? text : "the daemon's answer makes no sense");
    closep(&connection);
    return report;
}

static json_t *ask(struct wire_message *request, bool quietly)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    int connection = call_daemon(request, &answer, NULL, NULL);

    wire_clear(request);
    return read_report(connection, &answer, quietly);
}

json_t *cli_ask(struct wire_message *request)
{
    return ask(request, false);
}

json_t *cli_ask_quietly(enum wire_type type, uid_t uid)
{
    struct wire_message request = WIRE_MESSAGE(type);

    request.header.account = uid;
    return ask(&request, true);
}

json_t *cli_ask_as_approver(struct wire_message *request, bool quietly)
{
    CLEANUP(freep) char *path = text_format(PADDOCK_APPROVERS_DIR "/%u", request->header.account);
    CLEANUP(wire_clear) struct wire_message answer = {0};
    int connection = call_socket(path, request, &answer);

    wire_clear(request);
    if (connection < 0 && !quietly)
        cli_fail("there is no such request, or you are not one of that account's approvers");
    return read_report(connection, &answer, quietly || connection < 0);
}

static int add_list(json_t *all, enum wire_type type, uid_t uid)
{
    struct wire_message request = WIRE_MESSAGE(type);
    json_auto_t *list = NULL;

    request.header.account = uid;
    list = cli_ask(&request);
    return json_array_extend(all, list);
}

void cli_list_live_tasks(uid_t uid, const char *with, struct list *names)
{
    CLEANUP(freep)
    char *prefix = text_format(TASK_STATE_FORMAT, uid, ""), *folder = path_parent(prefix);
    CLEANUP(closedirp) DIR *state = opendir(folder);

    for (const struct dirent *entry; state && (entry = readdir(state));) {
        CLEANUP(freep) char *path = path_join(entry->d_name, with);

        if (starts_with(entry->d_name, basename(prefix)) &&
            faccessat(dirfd(state), path, F_OK, 0) == 0)
            list_add(names, entry->d_name + strlen(basename(prefix)));
    }
    list_sort(names);
}

int cli_ask_tasks(json_t *all, enum wire_type type, uid_t uid)
{
    CLEANUP(list_clear) struct list names = {0};
    int result = 0;

    cli_list_live_tasks(uid, TASK_RUNNING, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct wire_message request = WIRE_MESSAGE(type);
        json_auto_t *list = NULL;

        request.header.account = uid;
        wire_add(&request, WIRE_TASK_NAME, names.items[i]);
        list = ask(&request, true);
        json_object_set_new(json_array_get(list, 0), "task", json_string(names.items[i]));
        result |= json_array_extend(all, list);
    }
    return result;
}

/* A broker holds a lock on its folder. Asking about the others would only start brokers. */
static bool is_busy(int state, const char *name)
{
    CLEANUP(closep) int folder = openat(state, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return folder >= 0 && (faccessat(folder, BASE_LOCK_FILE, F_OK, 0) == 0 ||
                           flock(folder, LOCK_SH | LOCK_NB) < 0);
}

/* The caller's own broker is always asked, which shows that there is a daemon. */
json_t *cli_ask_all(enum wire_type type)
{
    CLEANUP(closedirp) DIR *state = opendir(PADDOCK_STATE_DIR);
    CLEANUP(closedirp)
    DIR *grants = type == WIRE_GRANTS ? opendir(PADDOCK_DATA_DIR "/" GRANTS_FOLDER) : NULL;
    CLEANUP(list_clear) struct list asked = {0};
    json_auto_t *all = json_array();
    const struct dirent *entry;

    if (add_list(all, type, geteuid()) < 0)
        return NULL;
    while (state && (entry = readdir(state))) {
        uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);

        if (uid != 0 && is_busy(dirfd(state), entry->d_name) &&
            list_add(&asked, entry->d_name) == 0 && add_list(all, type, uid) < 0)
            return NULL;
        if (uid != 0 && type == WIRE_STATUS)
            cli_ask_tasks(all, type, uid);
    }
    /* Right after a restart, the broker of an account with grants may have no lock yet. */
    while (grants && (entry = readdir(grants))) {
        uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);

        if (uid != 0 && !list_has(&asked, entry->d_name) && add_list(all, type, uid) < 0)
            return NULL;
    }
    return json_incref(all);
}

const char *cli_text(const json_t *object, const char *key)
{
    const char *text = member_text(object, key);

    return text ? text : "";
}
