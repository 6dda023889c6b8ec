pkg_check_modules(LIBCONFIG REQUIRED IMPORTED_TARGET libconfig)

add_library(managed STATIC
    address.c advice.c cache.c changes.c command.c digest.c domain.c file.c foreign.c futile.c futile_files.c
    futile_judge.c futile_network.c gitconfig.c gitindex.c keys.c locate.c lost_deny.c meaning.c merge.c names.c network_describe.c
    network_rules.c node.c pattern.c permission.c policy.c push_rules.c read_conf.c read_json.c report.c
    request_explain.c request_forms.c request_path.c request_rules.c rules.c
    settings.c shipped.c untrusted.c validate.c value.c)
target_link_libraries(managed
    PUBLIC common PRIVATE PkgConfig::LIBCONFIG PkgConfig::NETTLE PkgConfig::PCRE2)
target_compile_definitions(managed PRIVATE PCRE2_CODE_UNIT_WIDTH=8)

add_subdirectory(reference)

# An administrator's policy is never replaced.
install(FILES policy.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/paddock)
install(DIRECTORY DESTINATION /etc/paddock/policy.d)
install(CODE "set(shipped_policy \"${CMAKE_CURRENT_SOURCE_DIR}/policy.conf\")")
install(CODE [[
    set(installed_policy "$ENV{DESTDIR}/etc/paddock/policy.conf")
    if(NOT EXISTS "${installed_policy}" AND NOT IS_SYMLINK "${installed_policy}")
        file(INSTALL "${shipped_policy}" DESTINATION /etc/paddock FILE_PERMISSIONS
            OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    endif()
]])
