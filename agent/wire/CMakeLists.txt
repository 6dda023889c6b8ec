add_library(wire STATIC call.c designation.c environment.c join.c message.c)
target_link_libraries(wire PUBLIC base)
set_target_properties(wire PROPERTIES NO_SANITIZE ON)
