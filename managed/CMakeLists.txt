pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.13)

# On its own, for the egress worker, which reads no policy.
add_library(managed_domain STATIC domain.c)

pkg_check_modules(LIBCONFIG REQUIRED IMPORTED_TARGET libconfig)
pkg_check_modules(LIBCRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3.0)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.30)

add_library(managed STATIC
    advice.c cache.c changes.c command.c digest.c file.c futile.c futile_files.c futile_network.c keys.c
    locate.c lost_deny.c merge.c names.c node.c pattern.c
    permission.c policy.c read_conf.c read_json.c report.c rules.c settings.c shipped.c
    untrusted.c validate.c value.c)
target_link_libraries(managed
    PUBLIC managed_domain base PkgConfig::JANSSON
    PRIVATE egress_address PkgConfig::LIBCONFIG PkgConfig::LIBCRYPTO PkgConfig::PCRE2)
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
