#include "agent/root/broker/ssh_keys.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/keys_protocol.h"
#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"
#include "agent/lib/stamp.h"
#include "agent/lib/supply.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/network/inside.h"

#include <pwd.h>
#include <sys/un.h>

#define REPORT_MAX 4096

static const struct timeval patience = {.tv_sec = 20};

struct ssh_keys {
    struct broker *broker;
    struct list files, stamps; /* as they were at its start */
    pid_t pid;
    int channel;
    sd_event_source *source;
    struct wire_message report;
};

void ssh_keys_close(struct ssh_keys **keys)
{
    if (!*keys)
        return;
    sd_event_source_disable_unref((*keys)->source);
    closep(&(*keys)->channel);
    if ((*keys)->pid > 0)
        spawn_kill((*keys)->pid);
    list_clear(&(*keys)->files);
    list_clear(&(*keys)->stamps);
    wire_clear(&(*keys)->report);
    free(take_ptr(keys));
}

static int record(const struct ssh_keys *keys)
{
    const char *key = wire_get(&keys->report, FIELD_PATH),
               *host = wire_get(&keys->report, WIRE_RHOST);
    const char *reason = wire_get(&keys->report, WIRE_REASON), *name = identity_name(keys->broker);
    const struct audit_field *fields = AUDIT_FIELDS(
        {"ACCOUNT", name}, {"POLICY", egress_digest(keys->broker->sandbox->egress)},
        {"CREDENTIAL", key}, {"HOST", host}, {"PORT", wire_get(&keys->report, WIRE_NUMBER)},
        {"ROUTE", "ssh-agent"}, {"REASON", reason}, {"COUNT", "1"});

    if (!key || !host)
        return -EBADMSG;
    return reason ? audit_record(AUDIT_REFUSED, fields, "%s: refused the key %s: %s", name, key,
                                 reason)
                  : audit_record(AUDIT_CREDENTIAL, fields, "%s used the credential %s at %s", name,
                                 key, host);
}

static int on_report(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct ssh_keys *keys = data;
    int result = wire_receive(fd, &keys->report, REPORT_MAX);

    if (result == -EAGAIN)
        return 0;
    if (result < 0 || wire_send_text(fd, record(keys) < 0 ? WIRE_REFUSED : WIRE_DONE, NULL) < 0)
        ssh_keys_close(&keys->broker->sandbox->keys);
    else
        wire_clear(&keys->report);
    return 0;
}

/* The files are rewritten in place, since views have one of them mounted. */
static int add_sandbox_fds(const struct broker *broker, struct wire_message *order)
{
    static const char *const names[] = {SSH_CONFIG, SSH_KNOWN_HOSTS};
    const struct base *base = broker->sandbox->base;
    CLEANUP(closep) int files = identity_open(base->root, SANDBOX_FILES_DIR, O_PATH);
    CLEANUP(closep)
    int listener = inside_socket(base->network, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SSH_AGENT_SOCKET,
             identity_fd_path(files).text);
    unlinkat(files, SSH_AGENT_SOCKET, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        fchownat(files, SSH_AGENT_SOCKET, broker->uid, -1, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    wire_add_fd(order, listener);
    for (size_t i = 0; i < COUNT(names); i++) {
        CLEANUP(closep)
        int fd =
            openat(files, names[i], O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);

        wire_add_fd(order, fd);
    }
    return order->error;
}

static void add_key(const struct broker *broker, char *const files[2], struct wire_message *order)
{
    CLEANUP(freep) char *error = NULL;
    CLEANUP(closep) int key = supply_open(files[0], true, &error);
    CLEANUP(closep) int hosts = key < 0 ? -1 : supply_open(files[1], false, &error);

    if (hosts < 0 || order->n_fds == KEYS_FIRST + 2 * KEYS_MAX) {
        broker_log(broker, "cannot use the ssh key %s: %s", files[0],
                   error ? error : "an account has at most 30");
        return;
    }
    wire_add(order, FIELD_PATH, files[0]);
    wire_add_fd(order, key);
    wire_add_fd(order, hosts);
}

static int start(struct ssh_keys *keys)
{
    CLEANUP(wire_clear) struct wire_message order = WIRE_MESSAGE(WIRE_START), answer = {0};
    const struct passwd *user = getpwnam(PADDOCK_EGRESS_USER);
    CLEANUP(closep) int theirs = -1;
    int result = !user || user->pw_uid == 0 ? -ESRCH : spawn_channel(&theirs);

    if (result < 0 || !user)
        return result;
    keys->channel = result;
    result = keys->pid =
        spawn(&(struct spawn){.program = KEYS_PROGRAM,
                              SPAWN_ARGV("paddock-keys", identity_name(keys->broker)),
                              SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, theirs),
                              .user = &(struct spawn_user){user->pw_uid, user->pw_gid}});
    closep(&theirs);
    if (result < 0 || (result = add_sandbox_fds(keys->broker, &order)) < 0)
        return result;
    for (size_t i = 0; i + 1 < keys->files.count; i += 2)
        add_key(keys->broker, keys->files.items + i, &order);
    setsockopt(keys->channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if ((result = wire_send(keys->channel, &order)) < 0 ||
        (result = wire_receive(keys->channel, &answer, WIRE_LENGTH_MAX)) < 0)
        return result;
    WIRE_EACH (text, &answer, WIRE_TEXT)
        broker_log(keys->broker, "cannot use the ssh key %s", text);
    fcntl(keys->channel, F_SETFL, O_NONBLOCK);
    return sd_event_add_io(keys->broker->event, &keys->source, keys->channel, EPOLLIN, on_report,
                           keys);
}

static bool is_current(const struct ssh_keys *keys, const struct list *files)
{
    for (size_t i = 0; i < keys->stamps.count; i++)
        if (!stamp_text_holds(keys->stamps.items[i]))
            return false;
    return list_equal(files, &keys->files);
}

void ssh_keys_follow(struct broker *broker, const struct wire_message *terms)
{
    struct ssh_keys **keys = &broker->sandbox->keys;
    CLEANUP(list_clear) struct list files = {0};
    int result;

    WIRE_EACH (file, terms, POLICY_SSH_KEY)
        list_add(&files, file);
    if (files.count > 0)
        list_add(&files, KEYS_HOST_CONFIG);
    if (*keys && is_current(*keys, &files))
        return;
    ssh_keys_close(keys);
    if (files.count == 0)
        return;
    *keys = allocate(1, sizeof(**keys));
    **keys = (struct ssh_keys){broker, .channel = -1};
    for (size_t i = 0; i < files.count; i++) {
        const struct file_stamp stamp = file_stamp(files.items[i]);

        list_take(&(*keys)->stamps, stamp_text(&stamp, files.items[i]));
    }
    list_move(&(*keys)->files, &files);
    if ((result = start(*keys)) < 0)
        broker_log(broker, "cannot start paddock-keys, so sshKeys do not work: %s",
                   strerror(-result));
}
