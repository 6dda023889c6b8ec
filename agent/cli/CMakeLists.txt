file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(paddock ${sources})
target_link_libraries(paddock PRIVATE account audit doctor enrollment managed reports run trail views wire)
install(TARGETS paddock)
