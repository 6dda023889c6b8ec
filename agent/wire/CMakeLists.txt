add_library(wire STATIC call.c designation.c environment.c join.c message.c)
target_link_libraries(wire PUBLIC base)
set_target_properties(wire PROPERTIES NO_SANITIZE ON)

# Apart, since the static shell cannot load a name service.
add_library(directory STATIC directory.c)
target_link_libraries(directory PUBLIC wire PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(directory PROPERTIES NO_SANITIZE ON)
