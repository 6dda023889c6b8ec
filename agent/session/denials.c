#include "agent/session/denials.h"

#include "agent/lib/plan_protocol.h"

#include <fnmatch.h>

#define NOTE_HOSTS_MAX 3

enum denial_text {
    HOST,
    TARGET,
    REASON,
    DENIAL_TEXTS
};

/* ignoreViolations maps "*", a part of a command or a pattern for it to such texts for targets. */
static bool mentions(const char *pattern, const char *text)
{
    return pattern && (strstr(text, pattern) || fnmatch(pattern, text, 0) == 0);
}

bool denials_is_ignored(const struct settings *settings, const char *command, const char *what)
{
    json_t *ignored = (json_t *)settings_json(settings, KEY_IGNORE_VIOLATIONS), *targets, *target;
    const char *pattern;
    size_t i;

    json_object_foreach (ignored, pattern, targets) {
        if (!mentions(pattern, command))
            continue;
        json_array_foreach (targets, i, target)
            if (mentions(json_string_value(target), what))
                return true;
    }
    return false;
}

char *denials_note(const struct wire_message *denials, const struct settings *settings,
                   const char *command, bool has_daemon)
{
    CLEANUP(freep) const char **texts = wire_get_all(denials, FIELD_DENIAL);
    const char *contact = settings_string(settings, KEY_CONTACT);
    CLEANUP(freep) char *text = NULL;
    size_t size, n = 0;
    FILE *note = must(open_memstream(&text, &size));

    for (const char **denial = texts; *denial; denial += DENIAL_TEXTS)
        if (!denials_is_ignored(settings, command, denial[TARGET]) &&
            !denials_is_ignored(settings, command, denial[HOST]) && ++n <= NOTE_HOSTS_MAX)
            fprintf(note, "%s%s (%s)", n == 1 ? "the network policy denied " : ", ", denial[TARGET],
                    denial[REASON]);
    fputs(n > NOTE_HOSTS_MAX ? " and more" : "", note);
    fputs(has_daemon ? "; see `paddock why --last`" : "", note);
    if (contact)
        fprintf(note, "; contact: %s", contact);
    return fclose(note) == 0 && n > 0 ? take_ptr(&text) : NULL;
}
