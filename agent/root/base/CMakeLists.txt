target_sources(root PRIVATE base.c base_adopt.c base_build.c census.c surroundings.c)

add_executable(write_filters filter_rules.c)
target_link_libraries(write_filters PRIVATE PkgConfig::SECCOMP)
set_target_properties(write_filters PROPERTIES NO_SANITIZE ON)
add_custom_command(OUTPUT filter_variants.inc
    COMMAND write_filters filter_variants.inc DEPENDS write_filters)
add_library(sandbox_filter STATIC filter.c filter_variants.inc)
target_include_directories(sandbox_filter PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(root PUBLIC sandbox_filter)

add_executable(paddock-init init.c)
target_link_libraries(paddock-init PRIVATE lib)
set_target_properties(paddock-init PROPERTIES NO_SANITIZE ON)
install(TARGETS paddock-init DESTINATION ${PADDOCK_LIBEXEC_DIR})
