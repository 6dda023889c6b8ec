add_library(ceiling_table STATIC table.c)
target_link_libraries(ceiling_table PUBLIC planner)

add_executable(paddock-policy change.c policy_main.c)
target_link_libraries(paddock-policy PRIVATE planner)

add_executable(paddock-resolve resolver_main.c)
target_link_libraries(paddock-resolve PRIVATE ceiling_table)

install(TARGETS paddock-policy paddock-resolve DESTINATION ${PADDOCK_LIBEXEC_DIR})
