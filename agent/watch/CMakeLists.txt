add_library(watch STATIC proc.c recorder.c watch.c)
target_link_libraries(watch PUBLIC audit process wire PkgConfig::SYSTEMD)

add_library(strays STATIC strays.c)
target_link_libraries(strays PRIVATE trail watch)

add_executable(paddock-record held.c intake.c recorder_main.c)
target_link_libraries(paddock-record PRIVATE invocation watch PkgConfig::SECCOMP)

add_executable(paddock-watch rounds.c watcher_main.c)
target_link_libraries(paddock-watch PRIVATE audit enrollment managed strays PkgConfig::SYSTEMD)

install(TARGETS paddock-record paddock-watch DESTINATION ${PADDOCK_LIBEXEC_DIR})
