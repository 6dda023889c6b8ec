add_library(strays STATIC proc.c strays.c)
target_link_libraries(strays PUBLIC reader)

add_library(recorder STATIC
    caller.c confinement.c exec_arguments.c exec_report.c file_folds.c file_history.c file_watch.c
    inspector.c notify.c owners.c refused_files.c ruled.c scanner.c)
target_link_libraries(recorder PUBLIC confine managed redact strays)

add_executable(paddock-record recorder_main.c verdicts.c)
target_link_libraries(paddock-record PRIVATE recorder)

add_executable(paddock-watch watcher.c watcher_main.c)
target_link_libraries(paddock-watch PRIVATE enrollment managed recorder)

install(TARGETS paddock-record paddock-watch DESTINATION ${PADDOCK_LIBEXEC_DIR})
