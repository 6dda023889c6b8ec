add_library(log_record STATIC record.c)
target_link_libraries(log_record PUBLIC audit_queue)

add_executable(paddock-log entry.c intake.c journal.c ledger.c main.c turns.c)
target_link_libraries(paddock-log PRIVATE log_record confine PkgConfig::SYSTEMD)
install(TARGETS paddock-log DESTINATION ${PADDOCK_LIBEXEC_DIR})
