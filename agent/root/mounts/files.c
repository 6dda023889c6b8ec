#include "agent/root/mounts/files.h"

#include "agent/lib/path.h"

/* These say what a view is to hide, so they are read even if they are hidden themselves. */
static bool holds_settings(const char *path)
{
    static const char *const endings[] = {"/.claude/settings.json", "/.claude/settings.local.json",
                                          "/.gitconfig", "/.config/git/config", "/etc/gitconfig"};
    size_t length = strlen(path);

    for (size_t i = 0; i < COUNT(endings); i++)
        if (length >= strlen(endings[i]) && streq(path + length - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

/* Nothing in /sys is read with root's capabilities. */
static bool may_read(const struct file_ceiling *ceiling, const char *path, bool own)
{
    CLEANUP(freep) char *ignored = NULL;

    if (path_is_within(path, "/sys") || (own && !path_is_temporary(path)))
        return false;
    return !ceiling || holds_settings(path) ||
           (ceiling->refresh(ceiling->data, NULL, &ignored) == 0 &&
            ceiling_allows_reading(ceiling, path, own));
}

int files_open(const struct settings_account *account, int base_root,
               const struct file_ceiling *ceiling, const struct wire_message *request,
               struct wire_message *answer)
{
    CLEANUP(closep) int host_root = open("/", O_PATH | O_CLOEXEC), fd = -1;
    const char *path = wire_get(request, FIELD_PATH);
    unsigned flags = wire_get_bits(request, FIELD_FLAGS);
    bool own = flags & OPEN_OWN;
    struct identity before;

    if (!path || !path_is_normal(path) || (own && !path_own_folder(path)))
        return -EBADMSG;
    if (path_is_within(path, "/proc") || ((flags & OPEN_CONTENT) && !may_read(ceiling, path, own)))
        return -EACCES;
    before = identity_assume(account);
    fd = disk_open(own ? base_root : host_root, path, flags);
    identity_restore(&before);
    if (fd >= 0)
        wire_add_fd(answer, fd);
    return fd < 0 ? fd : 0;
}
