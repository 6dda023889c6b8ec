pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)

add_library(unit_main OBJECT unit/main.c)
target_link_libraries(unit_main PUBLIC PkgConfig::CUNIT)

# unit_test(NAME LIBRARIES...): the CUnit program built from test_NAME.c in the calling folder.
function(unit_test name)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE unit_main ${ARGN})
    add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

add_subdirectory(unit/managed)
add_subdirectory(unit/core)
add_subdirectory(unit/views)
add_subdirectory(unit/egress)
add_subdirectory(unit/audit)
add_subdirectory(unit/recorder)
add_subdirectory(fuzz)

add_library(escaping-session MODULE hostile/escape.c)
set_target_properties(escaping-session PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_libraries(escaping-session PRIVATE planner)
