add_library(managed_fixture STATIC fixture.c)
target_link_libraries(managed_fixture PUBLIC managed PkgConfig::CUNIT)

foreach(name commands denies digest domains patterns readers scopes settings_cache settings_values)
    unit_test(${name} managed_fixture)
endforeach()
target_compile_definitions(managed_fixture PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME policy_keys_page WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND sh -c "\"$0\" page | diff docs/policy-keys.md -" $<TARGET_FILE:write_reference>)
