add_library(strays STATIC proc.c strays.c)
target_link_libraries(strays PUBLIC reader)

add_executable(paddock-record confinement.c exec_arguments.c notify.c proc.c recorder_main.c)
target_link_libraries(paddock-record PRIVATE audit confine)

add_executable(paddock-rescue rescue_main.c)
target_link_libraries(paddock-rescue PRIVATE audit)

add_executable(paddock-watch confinement.c watcher.c watcher_main.c)
target_link_libraries(paddock-watch PRIVATE confine enrollment managed strays)

install(TARGETS paddock-record paddock-rescue paddock-watch DESTINATION ${PADDOCK_LIBEXEC_DIR})
