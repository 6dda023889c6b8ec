target_sources(root PRIVATE base.c base_adopt.c base_build.c census.c filter.c surroundings.c)

add_executable(paddock-init init.c)
target_link_libraries(paddock-init PRIVATE lib)
set_target_properties(paddock-init PROPERTIES NO_SANITIZE ON)
install(TARGETS paddock-init DESTINATION ${PADDOCK_LIBEXEC_DIR})
