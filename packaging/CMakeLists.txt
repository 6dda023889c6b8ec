# systemd looks under lib/ of both /usr and /usr/local, never under lib64/.
set(PADDOCK_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd units are installed")

configure_file(systemd/paddockd.service.in paddockd.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/paddockd.service systemd/paddockd.socket
    DESTINATION ${PADDOCK_UNIT_DIR})
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME paddock.conf)
install(FILES systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME paddock.conf)
include(fleet.cmake)

target_compile_definitions(enrollment PRIVATE
    PADDOCK_PAM_DIR="${PADDOCK_PAM_DIR}"
    PADDOCK_SYSUSERS_FILE="${CMAKE_INSTALL_PREFIX}/lib/sysusers.d/paddock.conf")
install(PROGRAMS systemd/restart-daemon DESTINATION ${PADDOCK_LIBEXEC_DIR})
