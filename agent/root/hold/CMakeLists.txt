target_sources(root PRIVATE file_group.c file_reader.c reach.c recorder.c)

add_library(verbs STATIC verbs.c)
target_link_libraries(verbs PUBLIC confine lib)

# Each account has one, so it does without `common`, which would have it load Jansson.
add_executable(paddock-hold hold_main.c ${PROJECT_SOURCE_DIR}/agent/lib/spawn.c)
target_link_libraries(paddock-hold PRIVATE verbs)

add_executable(paddock-handles handles_main.c)
target_link_libraries(paddock-handles PRIVATE verbs common)

add_executable(paddock-rounds rounds_main.c)
target_link_libraries(paddock-rounds PRIVATE verbs common)

install(TARGETS paddock-handles paddock-hold paddock-rounds DESTINATION ${PADDOCK_LIBEXEC_DIR})
