#include "agent/session/denials.h"

#include "agent/lib/plan_protocol.h"
#include "agent/session/link.h"
#include "managed/domain.h"

#include <fnmatch.h>
#include <poll.h>

#define NOTE_HOSTS_MAX 3
/* A stuck proxy leaves time for the rest of the note. */
#define PROXY_PATIENCE_MS (WIRE_NOTE_PATIENCE_MS / 2)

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

static json_t *fetch(uint64_t since)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_DENIALS), answer = {0};
    CLEANUP(closep) int caught_up = link_ask_for_fd(&WIRE_MESSAGE(ASK_CATCH_UP), NULL);

    if (caught_up >= 0)
        poll(&(struct pollfd){caught_up, POLLIN}, 1, PROXY_PATIENCE_MS);
    wire_add_bits(&request, WIRE_NUMBER, since);
    return link_ask(&request, &answer, NULL) < 0
               ? NULL
               : json_loads(wire_get(&answer, WIRE_TEXT), 0, NULL);
}

char *denials_note(uint64_t since, const struct settings *settings, const char *command,
                   bool has_daemon)
{
    json_auto_t *denials = fetch(since);
    const char *contact = settings_string(settings, KEY_CONTACT);
    CLEANUP(freep) char *text = NULL;
    size_t size, n = 0;
    FILE *note = must(open_memstream(&text, &size));

    for (size_t i = json_array_size(denials); i-- > 0;) {
        const char *host = "?", *request = NULL, *rule = NULL, *reason = "no reason given";
        char authority[DOMAIN_AUTHORITY_MAX];
        int port = 0;

        json_unpack(json_array_get(denials, i), "{ss si s?s s?s s?s}", "host", &host, "port", &port,
                    "request", &request, "rule", &rule, "reason", &reason);

        const char *target =
            request ? request : domain_authority_format(host, (uint16_t)port, authority);
        if (denials_is_ignored(settings, command, target) ||
            denials_is_ignored(settings, command, host) || ++n > NOTE_HOSTS_MAX)
            continue;
        fprintf(note, "%s%s (%s", n == 1 ? "the network policy denied " : ", ", target, reason);
        if (request && rule)
            fprintf(note, "; rule: %s", rule);
        fputc(')', note);
    }
    fputs(n > NOTE_HOSTS_MAX ? " and more" : "", note);
    fputs(has_daemon ? "; see `paddock why --last`" : "", note);
    if (contact)
        fprintf(note, "; contact: %s", contact);
    return fclose(note) == 0 && n > 0 ? take_ptr(&text) : NULL;
}
