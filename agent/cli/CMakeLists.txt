pkg_check_modules(CLI_JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(paddock
    main.c
    output.c
)
target_link_libraries(paddock PRIVATE
    PkgConfig::CLI_JANSSON
)
install(TARGETS paddock)
