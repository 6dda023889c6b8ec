# tests/fuzz/run links these with libFuzzer. Any other build only compiles them.
option(PADDOCK_FUZZ "Link the fuzzers (needs clang)" OFF)
add_custom_target(fuzzers)

# fuzzer(NAME RUNS LIBRARIES...): fuzz_NAME.c, and a test that runs it from seeds/NAME.
function(fuzzer name runs)
    if(NOT PADDOCK_FUZZ)
        add_library(fuzz_${name} OBJECT fuzz_${name}.c)
        return()
    endif()
    add_executable(fuzz_${name} fuzz_${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE ${ARGN} -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
    add_test(NAME fuzz_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-one
        $<TARGET_FILE:fuzz_${name}> ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name} ${runs})
endfunction()

fuzzer(command 50000 managed)
fuzzer(conf 10000 managed)
fuzzer(dns 100000 egress_parse)
fuzzer(domain 50000 managed)
fuzzer(gitconfig 50000 views)
fuzzer(hello 100000 egress_parse)
fuzzer(http 30000 egress_parse)
fuzzer(json 5000 managed)
fuzzer(pattern 50000 managed)
fuzzer(socks 100000 egress_parse)
fuzzer(swap 50000 egress_parse)
fuzzer(wire 30000 wire)
