add_executable(paddock-limit main.c manager.c tether.c)
target_link_libraries(paddock-limit PRIVATE common PkgConfig::SYSTEMD)
install(TARGETS paddock-limit DESTINATION ${PADDOCK_LIBEXEC_DIR})
