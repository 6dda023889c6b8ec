file(GLOB planner_sources *.c files/*.c masking/*.c)
add_library(planner STATIC ${planner_sources})
target_link_libraries(planner PUBLIC certificate managed root PkgConfig::PCRE2)
set_target_properties(planner PROPERTIES LINK_INTERFACE_MULTIPLICITY 4)
