target_sources(root PRIVATE file_group.c file_marks.c file_reader.c reach.c recorder.c)

add_library(verbs STATIC verbs.c)
target_link_libraries(verbs PUBLIC common confine)

foreach(name hold handles rounds)
    add_executable(paddock-${name} ${name}_main.c)
    target_link_libraries(paddock-${name} PRIVATE verbs)
    install(TARGETS paddock-${name} DESTINATION ${PADDOCK_LIBEXEC_DIR})
endforeach()
