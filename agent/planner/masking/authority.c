#include "agent/planner/masking/authority.h"

#include "agent/lib/certificate.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/network/state.h"

#include <fcntl.h>
#include <sys/stat.h>

#define FILE_SIZE_MAX (1 << 20)
#define KEY "sandbox.network.tlsTerminate"

static bool has_only_roots_folders(const char *path)
{
    CLEANUP(freep) char *copy = strdup(path);
    struct stat folder;

    for (char *slash; copy && (slash = strrchr(copy, '/'));) {
        *slash = '\0';
        if (stat(*copy ? copy : "/", &folder) < 0 || folder.st_uid != 0 ||
            folder.st_mode & (S_IWGRP | S_IWOTH))
            return false;
    }
    return copy != NULL;
}

int authority_read_file(const char *path, bool is_secret, char **text, char **error)
{
    CLEANUP(freep) char *resolved = realpath(path, NULL);

    /* Whoever can write one of them could point the name at any other file of root's. */
    if (resolved && geteuid() == 0 &&
        !(has_only_roots_folders(path) && has_only_roots_folders(resolved)))
        return text_fail(
            error, -EPERM,
            "%s is under a folder that others can write; move it to one like " PADDOCK_POLICY_DIR,
            path);

    CLEANUP(closep)
    int fd = resolved ? open(resolved, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    mode_t forbidden = is_secret ? S_IRWXG | S_IRWXO : S_IWGRP | S_IWOTH;
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return text_fail(error, -errno, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode) || file.st_size > FILE_SIZE_MAX)
        return text_fail(error, -EINVAL, "%s is not a regular file of at most 1 MiB", path);
    if (geteuid() == 0 && (file.st_uid != 0 || file.st_mode & forbidden))
        return text_fail(error, -EPERM, "%s is open to others; make it root's, with mode %s", path,
                         is_secret ? "0600" : "0644");

    CLEANUP(freep) char *content = calloc(1, (size_t)file.st_size + 1);
    if (!content || read(fd, content, (size_t)file.st_size) < 0)
        return text_fail(error, -errno, "cannot read %s: %s", path, strerror(errno));
    *text = take_ptr(&content);
    return 0;
}

/* Adds a file to the text that is the member `name`. */
static int append_file(json_t *tls, const char *name, const json_t *path, bool is_secret,
                       char **error)
{
    const char *before = member_text(tls, name);
    CLEANUP(freep) char *text = NULL;
    int result = authority_read_file(json_string_value(path), is_secret, &text, error);

    if (result < 0)
        return result;
    if (!strstr(text, "-----BEGIN ") ||
        json_object_set_new(tls, name, json_sprintf("%s%s\n", before ? before : "", text)) < 0)
        return text_fail(error, -EINVAL, "%s is not in PEM format", json_string_value(path));
    return 0;
}

static int add_named_authority(json_t *tls, const json_t *certificate, const json_t *key,
                               char **error)
{
    CLEANUP(certificate_authority_clear) struct certificate_authority authority = {0};

    if (!certificate || !key)
        return text_fail(error, -EINVAL, KEY " needs both caCertPath and caKeyPath, or neither");

    int result = append_file(tls, "authority", certificate, false, error);
    if (result == 0)
        result = append_file(tls, "authority", key, true, error);
    if (result == 0 && certificate_authority_read(member_text(tls, "authority"), &authority) < 0)
        return text_fail(error, -EINVAL, "%s and %s are not a CA's certificate and its plain key",
                         json_string_value(certificate), json_string_value(key));
    return result;
}

/* It lasts as long as the sandbox, whose programs go on trusting it when the daemon restarts. */
static int add_own_authority(json_t *tls, int state_fd, const char *account, char **error)
{
    json_auto_t *kept = state_read(state_fd, STATE_AUTHORITY);
    CLEANUP(closep) int fd = -1;

    if (!kept) {
        CLEANUP(freep) char *name = text_format("Paddock CA for %.40s", account);
        CLEANUP(freep) char *pem = name ? certificate_authority_make(name) : NULL;

        kept = json_pack("{s:s}", "authority", pem);
        fd = kept ? state_write(state_fd, STATE_AUTHORITY, kept) : -ENOMEM;
        if (fd < 0)
            return text_fail(error, fd, "cannot make a CA for masked credentials: %s",
                             strerror(-fd));
    }
    return json_object_update(tls, kept) < 0 ? text_fail(error, -ENOMEM, "out of memory") : 0;
}

int authority_describe(int state_fd, const char *account, const struct settings *settings,
                       json_t **tls, char **error)
{
    const json_t *record = settings_json(settings, KEY_TLS_TERMINATE);
    const json_t *certificate = json_object_get(record, "caCertPath");
    const json_t *key = json_object_get(record, "caKeyPath");
    const json_t *extra = json_object_get(record, "extraCaCertPaths");
    json_auto_t *made = json_pack("{s:O*}", "exclude", json_object_get(record, "excludeDomains"));

    /* Otherwise the account could have root read a key, or send a secret to a server of its own. */
    if ((certificate || key || extra) && geteuid() == 0 &&
        settings_list(settings, KEY_TLS_TERMINATE).entries[0].scope != SCOPE_MANAGED)
        return text_fail(error, -EPERM, "%s: only the managed policy can name files in " KEY,
                         settings_list(settings, KEY_TLS_TERMINATE).entries[0].source);

    int result = certificate || key ? add_named_authority(made, certificate, key, error)
                                    : add_own_authority(made, state_fd, account, error);
    for (size_t i = 0; result == 0 && i < json_array_size(extra); i++)
        result = append_file(made, "extra", json_array_get(extra, i), false, error);
    if (result == 0)
        *tls = json_incref(made);
    return result;
}
