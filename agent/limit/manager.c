#include "agent/limit/manager.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/lib/replace.h"
#include "agent/lib/text.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <systemd/sd-bus.h>

#define SYSTEMD "org.freedesktop.systemd1"
#define MANAGER SYSTEMD, "/org/freedesktop/systemd1", SYSTEMD ".Manager"
#define PATIENCE (10 * SECOND)
/* On a busy host a reload is slow, and to give up on it would leave a dropped limit in force. */
#define RELOAD_PATIENCE (90 * SECOND)

/* Without the second, a memory limit would only send the rest to swap. */
static const struct property {
    enum limit limit;
    const char *name, *in_file;
    uint64_t factor;
} properties[] = {
    {LIMIT_MEMORY, "MemoryMax", "MemoryMax", 1},
    {LIMIT_MEMORY, "MemorySwapMax", "MemorySwapMax", 0},
    {LIMIT_CPU, "CPUQuotaPerSecUSec", "CPUQuota", SECOND / 100},
    {LIMIT_TASKS, "TasksMax", "TasksMax", 1},
};

static void check(int result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "cannot ask systemd, over the system bus: %s", strerror(-result));
}

static sd_bus_message *begin(const char *method)
{
    CLEANUP(sd_bus_unrefp) sd_bus *bus = NULL;
    sd_bus_message *message;

    check(sd_bus_open_system(&bus));
    check(sd_bus_message_new_method_call(bus, &message, MANAGER, method));
    return message;
}

static void finish(sd_bus_message *message)
{
    sd_bus_error error = SD_BUS_ERROR_NULL;
    bool reloads = streq(sd_bus_message_get_member(message), "Reload");

    if (sd_bus_call(NULL, message, reloads ? RELOAD_PATIENCE : PATIENCE, &error, NULL) < 0)
        errx(EXIT_FAILURE, "systemd says: %s", error.message);
    sd_bus_close(sd_bus_message_get_bus(message));
    sd_bus_message_unref(message);
}

/* Leaves the array open. */
static void add_properties(sd_bus_message *message, const struct amounts *amounts)
{
    check(sd_bus_message_open_container(message, 'a', "(sv)"));
    for (const struct property *one = properties; one < properties + COUNT(properties); one++)
        if (amounts->of[one->limit] >= 0)
            check(sd_bus_message_append(message, "(sv)", one->name, "t",
                                        (uint64_t)amounts->of[one->limit] * one->factor));
}

void manager_set(const char *unit, const struct amounts *amounts)
{
    sd_bus_message *message = begin("SetUnitProperties");

    check(sd_bus_message_append(message, "sb", unit, 1));
    add_properties(message, amounts);
    check(sd_bus_message_close_container(message));
    finish(message);
}

/* systemd has no call for this but one that would delete an administrator's drop-ins too. */
static bool remove_drop_ins(const char *unit, const struct amounts *amounts)
{
    bool removed = false;

    for (const struct property *one = properties; one < properties + COUNT(properties); one++) {
        CLEANUP(freep)
        char *path = text_format("/run/systemd/system.control/%s.d/50-%s.conf", unit, one->in_file);

        removed |= amounts->of[one->limit] >= 0 && unlink(path) == 0;
    }
    if (removed)
        finish(begin("Reload"));
    return removed;
}

/* A reload need not tell the kernel, as in systemd 257. So the slice's own values are set once. */
static void unset(const char *slice, const struct amounts *amounts)
{
    CLEANUP(freep) char *object = NULL;
    sd_bus_message *message;

    if (!remove_drop_ins(slice, amounts))
        return;
    message = begin("SetUnitProperties");
    check(sd_bus_path_encode("/org/freedesktop/systemd1/unit", slice, &object));
    check(sd_bus_message_append(message, "sb", slice, 1));
    check(sd_bus_message_open_container(message, 'a', "(sv)"));
    for (const struct property *one = properties; one < properties + COUNT(properties); one++) {
        uint64_t own;

        if (amounts->of[one->limit] < 0)
            continue;
        check(sd_bus_get_property_trivial(sd_bus_message_get_bus(message), SYSTEMD, object,
                                          SYSTEMD ".Slice", one->name, NULL, 't', &own));
        check(sd_bus_message_append(message, "(sv)", one->name, "t", own));
    }
    check(sd_bus_message_close_container(message));
    finish(message);
    remove_drop_ins(slice, amounts);
}

static void compose(const struct amounts *amounts, char *text, size_t size)
{
    size_t length = 0;

    for (const struct property *one = properties; one < properties + COUNT(properties); one++)
        if (amounts->of[one->limit] >= 0)
            length += snprintf(text + length, size - length, "%s%s=%" PRId64 "%s\n",
                               length ? "" : "[Slice]\n", one->in_file,
                               one->factor ? amounts->of[one->limit] : 0,
                               one->limit == LIMIT_CPU ? "%" : "");
}

/* In one step, since systemd may read it at any time. */
static bool put_drop_in(uid_t uid, const char *path, const char *text)
{
    CLEANUP(freep) char *folder = text_format(ACCOUNT_DROP_INS_FORMAT, uid);
    CLEANUP(freep) char *parent = path_parent(folder);

    umask(022);
    mkdir(parent, 0755);
    mkdir(folder, 0755);
    return replace_file(AT_FDCWD, path, 0644, text) == 0;
}

bool manager_pin(uid_t uid, const char *slice, const struct amounts *amounts)
{
    CLEANUP(freep) char *path = text_format(ACCOUNT_LIMITS_FORMAT, uid);
    struct amounts dropped = {{-1, -1, -1}};
    char old[256] = "", new[256] = "";

    compose(amounts, new, sizeof(new));
    if (process_read(AT_FDCWD, path, old, sizeof(old)) >= 0 && *new &&streq(old, new))
        return false;
    if (*new ? !put_drop_in(uid, path, new) : unlink(path) < 0 && errno != ENOENT)
        err(EXIT_FAILURE, "cannot write %s", path);
    for (const struct property *one = properties; one < properties + COUNT(properties); one++)
        if (strstr(old, one->in_file) && amounts->of[one->limit] < 0)
            dropped.of[one->limit] = 0;
    unset(slice, &dropped);
    return true;
}

/* With delegation, systemd does not stop the whole scope when one process is killed for memory. */
void manager_start_scope(const char *scope, const char *slice, pid_t process,
                         const struct amounts *amounts)
{
    sd_bus_message *message = begin("StartTransientUnit");

    check(sd_bus_message_append(message, "ss", scope, "fail"));
    add_properties(message, amounts);
    check(sd_bus_message_append(message, "(sv)(sv)(sv)(sv)(sv)", "Slice", "s", slice, "PIDs", "au",
                                1, (uint32_t)process, "Delegate", "b", 1, "CollectMode", "s",
                                "inactive-or-failed", "Description", "s", "Paddock command"));
    check(sd_bus_message_close_container(message));
    check(sd_bus_message_append(message, "a(sa(sv))", 0));
    finish(message);
}

int manager_signal(const char *scope, int number)
{
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    int result = sd_bus_open_system(&bus);

    return result < 0 ? result
                      : sd_bus_call_method(bus, MANAGER, "KillUnit", NULL, NULL, "ssi", scope,
                                           "all", number);
}
