target_sources(root PRIVATE launch.c)

add_library(caller_context STATIC caller_context.c)
target_link_libraries(caller_context PUBLIC lib)

# Each command costs a start of this program and a fork of it, and both are cheaper if it is static.
add_executable(paddock-monitor monitor.c order.c start.c)
target_link_libraries(paddock-monitor PRIVATE
    caller_context $<$<NOT:$<BOOL:${PADDOCK_SANITIZE}>>:-static-pie>)
install(TARGETS paddock-monitor DESTINATION ${PADDOCK_LIBEXEC_DIR})
