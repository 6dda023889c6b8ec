add_executable(paddock-policy change.c file_rules.c main.c)
target_link_libraries(paddock-policy PRIVATE planner)
install(TARGETS paddock-policy DESTINATION ${PADDOCK_LIBEXEC_DIR})
