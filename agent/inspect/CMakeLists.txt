add_library(strays STATIC excuses.c holder.c proc.c strays.c)
target_link_libraries(strays PUBLIC reader)

add_library(recorder STATIC
    caller.c confinement.c exec_arguments.c file_events.c file_folds.c file_history.c file_mutes.c
    file_names.c file_routes.c file_watch.c held_calls.c joins.c loop.c notify.c owners.c records.c
    refused_files.c ruled.c verdicts.c)
target_link_libraries(recorder PUBLIC confine managed redact strays)

add_helper_module(paddock-inspect inspector_main.c)
target_link_libraries(paddock-inspect-module PRIVATE recorder)

add_executable(paddock-files files_main.c)
target_link_libraries(paddock-files PRIVATE recorder)

add_executable(paddock-watch bell.c watcher.c watcher_main.c watcher_policy.c)
target_link_libraries(paddock-watch PRIVATE enrollment managed recorder PkgConfig::MOUNT)

install(TARGETS paddock-files paddock-watch DESTINATION ${PADDOCK_LIBEXEC_DIR})
