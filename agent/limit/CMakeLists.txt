add_library(limit STATIC manager.c tether.c)
target_link_libraries(limit PUBLIC common PkgConfig::SYSTEMD)

add_executable(paddock-limit main.c)
target_link_libraries(paddock-limit PRIVATE limit)
install(TARGETS paddock-limit DESTINATION ${PADDOCK_LIBEXEC_DIR})
