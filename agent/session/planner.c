#include "agent/session/planner.h"

size_t planner_list_settings(const struct sandbox_plan *sandbox, struct settings **list)
{
    size_t count = 0;

    if (sandbox->boundary)
        list[count++] = sandbox->boundary;
    for (size_t i = 0; count > 0 && i < sandbox->projects.count; i++)
        if (sandbox->projects.all[i]->root)
            list[count++] = sandbox->projects.all[i]->settings;
    return count;
}
