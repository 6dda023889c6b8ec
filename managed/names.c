#include "managed/names.h"

#include "agent/lib/text.h"

#include <ctype.h>
#include <stdint.h>
#include <sys/param.h>

#define NAME_ROOM 64

bool names_is_group(const char *dotted)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (starts_with(key_name(key), dotted) && key_name(key)[strlen(dotted)] == '.')
            return true;
    return false;
}

bool names_is_comment(const char *name)
{
    return starts_with(name, "_comment") || starts_with(name, "//") || streq(name, "$comment") ||
           streq(name, "$schema");
}

static size_t fold(const char *name, char *folded)
{
    size_t length = 0;

    for (; *name && length < NAME_ROOM; name++)
        if (!strchr("_- ", *name))
            folded[length++] = (char)tolower((unsigned char)*name);
    return length;
}

/* Edit distance, with a swap of neighbours as one slip. */
size_t names_distance(const char *a, const char *b)
{
    char x[NAME_ROOM], y[NAME_ROOM];
    size_t rows = fold(a, x), columns = fold(b, y);
    int cost[NAME_ROOM + 1][NAME_ROOM + 1];

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);

            if (i > 0 && j > 0)
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                           cost[i - 1][j - 1] + (x[i - 1] != y[j - 1]));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return (size_t)cost[rows][columns];
}

bool names_are_close(const char *name, size_t distance)
{
    return distance <= (strlen(name) > 8 ? 2U : 1U);
}

struct search {
    const char *group, *name;
    size_t distance;
    char best[NAME_ROOM];
};

/* A name of the same group may be misspelt. One from elsewhere counts only if it is the same. */
static void consider(struct search *search, const char *dotted)
{
    const char *dot = strrchr(dotted, '.'), *own = dot ? dot + 1 : dotted;
    size_t group_length = dot ? (size_t)(dot - dotted) : 0;
    bool sibling = strlen(search->group) == group_length && starts_with(dotted, search->group);
    size_t distance = names_distance(search->name, own);

    if (!sibling &&
        ((distance > 0 && !streq(search->name, dotted)) || starts_with(dotted, "unlock.")))
        return;
    distance = sibling ? distance : 0;
    if (distance < search->distance || (sibling && distance == 0)) {
        search->distance = distance;
        snprintf(search->best, sizeof(search->best), "%s", sibling ? own : dotted);
    }
}

char *names_nearest(const char *group, const char *name, bool *close)
{
    struct search search = {group, name, SIZE_MAX};
    char dotted[NAME_ROOM];

    consider(&search, "profiles");
    for (enum key key = 0; key < KEY_COUNT; key++) {
        snprintf(dotted, sizeof(dotted), "%s", key_name(key));
        for (char *dot = dotted + strlen(dotted); dot; dot = strrchr(dotted, '.')) {
            *dot = '\0';
            consider(&search, dotted);
        }
    }
    *close = names_are_close(name, search.distance);
    return copy_text(search.best);
}
