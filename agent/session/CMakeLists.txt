add_library(planner STATIC
    assignments.c denials.c filter.c helper.c link.c proxy_config.c reports.c
    files/below.c files/crossed.c files/crowd.c files/effective.c files/excludes.c files/expand.c files/explain.c
    files/fence.c files/git.c
    files/git_settings.c files/host_news.c files/layer.c files/layout.c
    files/layout_state.c files/missing.c
    files/marks.c files/operations.c files/plan.c files/protect.c files/reserve.c files/screen.c
    files/services.c files/tracked.c files/tree.c files/views.c files/views_narrow.c
    files/walk.c files/watch.c
    masking/authority.c masking/host_cas.c masking/jwt.c masking/masking.c masking/secrets.c masking/store.c
    masking/supply.c masking/trust.c masking/trust_variables.c)
target_link_libraries(planner PUBLIC certificate confine managed PkgConfig::PCRE2)

add_helper_module(paddock-session
    callers.c file_note.c main.c planner.c
    program_rules.c projects.c reconcile.c sandbox.c settings_log.c start.c)
target_link_libraries(paddock-session-module PRIVATE planner redact)
