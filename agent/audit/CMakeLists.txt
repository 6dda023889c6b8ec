add_library(audit STATIC audit.c budget.c counter.c events.c journal.c logfile.c record.c spool.c)
target_link_libraries(audit PUBLIC base PRIVATE PkgConfig::SYSTEMD PkgConfig::JANSSON)

add_executable(paddock-rescue rescue_main.c)
target_link_libraries(paddock-rescue PRIVATE audit process PkgConfig::SYSTEMD)
install(TARGETS paddock-rescue DESTINATION ${PADDOCK_LIBEXEC_DIR})
