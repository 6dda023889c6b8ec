add_library(launch STATIC launch.c)
target_link_libraries(launch PUBLIC wire)

add_library(heritage STATIC heritage.c)
target_link_libraries(heritage PUBLIC process wire)

add_library(supervise STATIC supervise.c)
target_link_libraries(supervise PUBLIC process wire)
set_target_properties(supervise PROPERTIES NO_SANITIZE ON)

add_executable(paddock-monitor monitor.c order.c start.c)
target_link_libraries(paddock-monitor PRIVATE heritage supervise)
install(TARGETS paddock-monitor DESTINATION ${PADDOCK_LIBEXEC_DIR})
