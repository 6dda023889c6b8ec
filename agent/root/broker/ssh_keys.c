#include "agent/root/broker/ssh_keys.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/keys_protocol.h"
#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"
#include "agent/lib/stamp.h"
#include "agent/lib/supply.h"
#include "agent/root/network/inside.h"

#include <sys/socket.h>
#include <sys/un.h>

struct ssh_keys {
    struct broker *broker;
    struct list files, stamps; /* as they were at its start */
    struct helper helper;
    bool has_loaded;
};

void ssh_keys_close(struct ssh_keys **keys)
{
    if (!*keys)
        return;
    broker_wake((*keys)->broker);
    helper_stop(&(*keys)->helper);
    list_clear(&(*keys)->files);
    list_clear(&(*keys)->stamps);
    free(take_ptr(keys));
}

bool ssh_keys_are_loading(const struct ssh_keys *keys)
{
    return keys && helper_is_busy(&keys->helper);
}

static int record(void *data, struct wire_message *report, struct wire_message *answer,
                  char **error)
{
    const struct broker *broker = ((struct ssh_keys *)data)->broker;
    const char *key = wire_get(report, FIELD_PATH), *host = wire_get(report, WIRE_RHOST);
    const char *reason = wire_get(report, WIRE_REASON), *name = identity_name(broker);
    const struct audit_field *fields =
        AUDIT_FIELDS({"ACCOUNT", name}, {"POLICY", egress_digest(broker->sandbox->egress)},
                     {"CREDENTIAL", key}, {"HOST", host}, {"PORT", wire_get(report, WIRE_NUMBER)},
                     {"ROUTE", "ssh-agent"}, {"REASON", reason}, {"COUNT", "1"});

    if (!key || !host)
        return -EBADMSG;
    return reason ? audit_record(AUDIT_REFUSED, fields, "%s: refused the key %s: %s", name, key,
                                 reason)
                  : audit_record(AUDIT_CREDENTIAL, fields, "%s used the credential %s at %s", name,
                                 key, host);
}

/* One that has worked is started again. One that never did waits for other files. */
static void finish(void *data, struct wire_message *answer)
{
    struct ssh_keys *keys = data;
    struct broker *broker = keys->broker;
    CLEANUP(freep) char *error = NULL;

    WIRE_EACH (text, answer, WIRE_TEXT)
        broker_log(broker, "cannot use the ssh key %s", text);
    if (wire_get_result(answer, &error) == 0) {
        keys->has_loaded = true;
    } else if (keys->has_loaded) {
        ssh_keys_close(&broker->sandbox->keys);
        broker_want(broker, WANT_RECONCILE, SOON);
    } else {
        broker_log(broker, "sshKeys do not work: %s", error);
    }
    broker_wake(broker);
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

static int start(struct ssh_keys *keys, char **error)
{
    static const struct helper_kind kind = {PADDOCK_KEYS_USER, 20 * SECOND, record, finish};
    CLEANUP(wire_clear) struct wire_message order = WIRE_MESSAGE(WIRE_START);
    struct broker *broker = keys->broker;
    int result = add_sandbox_fds(broker, &order);

    if (result < 0 || (result = helper_start(&keys->helper, broker->event, &kind, keys,
                                             (struct helper_start){0}, error)) < 0)
        return result;
    for (size_t i = 0; i + 1 < keys->files.count; i += 2)
        add_key(broker, keys->files.items + i, &order);
    helper_give(&keys->helper, &order);
    return 0;
}

void ssh_keys_follow(struct broker *broker)
{
    struct ssh_keys **keys = &broker->sandbox->keys;
    CLEANUP(list_clear) struct list files = {0};
    CLEANUP(freep) char *error = NULL;
    int result;

    WIRE_EACH (file, &broker->policy.terms, POLICY_SSH_KEY)
        list_add(&files, file);
    if (files.count > 0)
        list_add(&files, KEYS_HOST_CONFIG);
    if (ssh_keys_are_loading(*keys) ||
        (*keys && list_equal(&files, &(*keys)->files) && stamp_texts_hold(&(*keys)->stamps)))
        return;
    ssh_keys_close(keys);
    if (files.count == 0)
        return;
    *keys = allocate(1, sizeof(**keys));
    **keys = (struct ssh_keys){broker};
    for (size_t i = 0; i < files.count; i++) {
        const struct file_stamp stamp = file_stamp(files.items[i]);

        list_take(&(*keys)->stamps, stamp_text(&stamp, files.items[i]));
    }
    list_move(&(*keys)->files, &files);
    if ((result = start(*keys, &error)) < 0)
        broker_log(broker, "sshKeys do not work: %s", error ? error : strerror(-result));
}
