pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_subdirectory(wire)
add_subdirectory(audit)
add_subdirectory(sandbox)
add_subdirectory(egress)
add_subdirectory(daemon)
add_subdirectory(cli)
