pkg_check_modules(NFTNL REQUIRED IMPORTED_TARGET libnftnl libmnl)

file(GLOB root_sources base/*.c broker/*.c mounts/*.c network/*.c launch/launch.c launch/caller_context.c)
list(FILTER root_sources EXCLUDE REGEX "base/init.c")
add_library(root STATIC ${root_sources})
target_link_libraries(root PUBLIC audit planner PkgConfig::NFTNL PkgConfig::SECCOMP)

add_executable(paddockd
    daemon/brokers.c daemon/helpers.c daemon/listener.c daemon/main.c daemon/policy_watch.c
    daemon/refusals.c)
target_link_libraries(paddockd PRIVATE root)
install(TARGETS paddockd DESTINATION ${CMAKE_INSTALL_SBINDIR})

add_executable(paddock-monitor launch/monitor.c launch/order.c launch/start.c)
target_link_libraries(paddock-monitor PRIVATE root)

add_executable(paddock-init base/init.c)
target_link_libraries(paddock-init PRIVATE lib)
set_target_properties(paddock-init PROPERTIES NO_SANITIZE ON)

install(TARGETS paddock-init paddock-monitor DESTINATION ${PADDOCK_LIBEXEC_DIR})
install(PROGRAMS mounts/sendmail DESTINATION ${PADDOCK_LIBEXEC_DIR})
