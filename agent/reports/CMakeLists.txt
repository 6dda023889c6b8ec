add_library(reports STATIC reports.c)
target_link_libraries(reports PUBLIC managed PRIVATE base egress_control views)
