add_library(keys_parse STATIC host_certificate.c)

add_executable(paddock-keys agent.c binding.c frame.c hosts.c main.c relay.c voucher.c)
target_link_libraries(paddock-keys PRIVATE common confine keys_parse PkgConfig::CRYPTO)
install(TARGETS paddock-keys DESTINATION ${PADDOCK_LIBEXEC_DIR})
