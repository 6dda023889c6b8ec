add_library(launch STATIC heritage.c monitor.c start.c)
target_link_libraries(launch PUBLIC wire process)
