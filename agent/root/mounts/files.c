#include "agent/root/mounts/files.h"

#include "agent/lib/host_sockets.h"
#include "agent/lib/path.h"
#include "agent/lib/rate.h"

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
static bool may_read(struct file_ceiling *ceiling, const char *path, bool own)
{
    if (path_is_within(path, "/sys") || own)
        return own && path_is_temporary(path);
    if (holds_settings(path) || streq(path, HOST_SOCKETS_BELL))
        return true;
    if (clock_now(CLOCK_MONOTONIC) > ceiling->built_at + SECOND)
        ceiling_build(ceiling);
    return ceiling_grants(ceiling, path) & (GRANT_READ | GRANT_MASK);
}

int files_open(const struct settings_account *account, int base_root, struct file_ceiling *ceiling,
               const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closep) int host_root = open("/", O_PATH | O_CLOEXEC);
    const char *path = wire_get(request, FIELD_PATH);
    unsigned flags = wire_get_bits(request, FIELD_FLAGS);
    bool own = flags & OPEN_OWN;
    CLEANUP(identity_restore) struct identity before = identity_assume(account);

    if (!path || !path_is_normal(path) || (own && !path_own_folder(path)))
        return -EBADMSG;
    if (path_is_within(path, "/proc") || ((flags & OPEN_CONTENT) && !may_read(ceiling, path, own)))
        return -EACCES;
    return wire_give_fd(answer, disk_open(own ? base_root : host_root, path, flags));
}
