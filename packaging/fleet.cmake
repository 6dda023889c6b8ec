# Manual pages, completion, the journal catalogue, log rotation, further units and examples.
install(FILES man/paddock.1 man/paddock-sh.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES man/paddockd.8 man/pam_paddock.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES completion/paddock DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES catalog/paddock.catalog DESTINATION lib/systemd/catalog)
install(FILES logrotate/paddock DESTINATION /etc/logrotate.d)

configure_file(systemd/paddock-agent@.service.in paddock-agent@.service @ONLY)
configure_file(systemd/paddock-metrics.service.in paddock-metrics.service @ONLY)
configure_file(systemd/paddock-task@.service.in paddock-task@.service @ONLY)
configure_file(systemd/paddock-token@.service.in paddock-token@.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/paddock-agent@.service
    ${CMAKE_CURRENT_BINARY_DIR}/paddock-task@.service
    ${CMAKE_CURRENT_BINARY_DIR}/paddock-metrics.service systemd/paddock-metrics.timer
    ${CMAKE_CURRENT_BINARY_DIR}/paddock-token@.service systemd/paddock-token@.timer
    DESTINATION ${PADDOCK_UNIT_DIR})
install(PROGRAMS systemd/refresh-token DESTINATION ${PADDOCK_LIBEXEC_DIR})
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/paddock
    PATTERN approval-webhook EXCLUDE PATTERN oauth-token.fetch EXCLUDE)
install(PROGRAMS examples/approval-webhook examples/oauth-token.fetch
    DESTINATION ${CMAKE_INSTALL_DATADIR}/paddock/examples)
