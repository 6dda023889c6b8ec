add_library(watch STATIC argv.c proc.c recorder.c)
target_link_libraries(watch PUBLIC audit process wire PkgConfig::SYSTEMD)

add_executable(paddock-record held.c recorder_main.c)
target_link_libraries(paddock-record PRIVATE watch PkgConfig::SECCOMP)
install(TARGETS paddock-record DESTINATION ${PADDOCK_LIBEXEC_DIR})
