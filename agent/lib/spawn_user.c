/* Apart from spawn.c, since only a program that can load a name service needs it. */
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <pwd.h>

int spawn_find_user(const char *name, struct spawn_user *user, char **error)
{
    const struct passwd *entry = getpwnam(name);

    if (!entry || entry->pw_uid == 0)
        return text_fail(error, -ESRCH, "there is no user %s; run `paddock setup`", name);
    *user = (struct spawn_user){entry->pw_uid, entry->pw_gid};
    return 0;
}
