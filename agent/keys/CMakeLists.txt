add_executable(paddock-keys agent.c hosts.c main.c relay.c)
target_link_libraries(paddock-keys PRIVATE common confine PkgConfig::CRYPTO)
install(TARGETS paddock-keys DESTINATION ${PADDOCK_LIBEXEC_DIR})
