target_sources(root PRIVATE caller_context.c launch.c)

add_executable(paddock-monitor monitor.c order.c start.c)
target_link_libraries(paddock-monitor PRIVATE root)
install(TARGETS paddock-monitor DESTINATION ${PADDOCK_LIBEXEC_DIR})
