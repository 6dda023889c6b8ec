add_library(relay STATIC job.c outcome.c relay.c terminal.c witness.c)
target_link_libraries(relay PUBLIC lib)

add_executable(paddock-terminal terminal_filter.c terminal_main.c)
target_link_libraries(paddock-terminal PRIVATE confine relay)
install(TARGETS paddock-terminal DESTINATION ${PADDOCK_LIBEXEC_DIR})

# Static, because it can start outside the sandbox, where LD_PRELOAD must have no effect.
add_executable(paddock-sh descriptors.c for_you.c here.c main.c traced.c)
# Among the libraries, the flag comes after CMake's own -pie, and so wins.
target_link_libraries(paddock-sh PRIVATE relay -static-pie)
set_target_properties(paddock-sh relay PROPERTIES NO_SANITIZE ON)
install(TARGETS paddock-sh)

file(RELATIVE_PATH shell_from_libexec ${PADDOCK_LIBEXEC_DIR} ${CMAKE_INSTALL_FULL_BINDIR}/paddock-sh)
file(CREATE_LINK ${shell_from_libexec} ${CMAKE_CURRENT_BINARY_DIR}/bash SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bash DESTINATION ${PADDOCK_LIBEXEC_DIR})
