add_executable(paddock-rescue rescue_main.c)
target_link_libraries(paddock-rescue PRIVATE audit)
install(TARGETS paddock-rescue DESTINATION ${PADDOCK_LIBEXEC_DIR})
