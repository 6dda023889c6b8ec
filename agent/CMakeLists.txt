# NAME.so, as the target NAME-module.
function(add_module name)
    add_library(${name}-module MODULE ${ARGN})
    set_target_properties(${name}-module PROPERTIES OUTPUT_NAME ${name} PREFIX ""
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    target_link_options(${name}-module PRIVATE LINKER:--no-undefined)
    install(TARGETS ${name}-module DESTINATION ${PADDOCK_LIBEXEC_DIR})
endfunction()

# A helper of agent/lib/module.h: the program NAME, and NAME.so, whose target is NAME-module.
function(add_helper_module name)
    add_executable(${name} ${PROJECT_SOURCE_DIR}/agent/root/become.c)
    target_compile_definitions(${name} PRIVATE MODULE_NAME="${name}")
    target_link_libraries(${name} PRIVATE lib ${CMAKE_DL_LIBS})
    install(TARGETS ${name} DESTINATION ${PADDOCK_LIBEXEC_DIR})
    add_module(${name} ${ARGN})
endfunction()

add_subdirectory(enrollment)
add_subdirectory(root)
add_subdirectory(git)
add_subdirectory(session)
add_subdirectory(policy)
add_subdirectory(inspect)
add_subdirectory(log)
add_subdirectory(proxy)
add_subdirectory(keys)
add_subdirectory(limit)
add_subdirectory(cli)
