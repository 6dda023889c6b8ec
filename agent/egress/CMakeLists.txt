pkg_check_modules(CARES REQUIRED IMPORTED_TARGET libcares>=1.16)
pkg_check_modules(NFTNL REQUIRED IMPORTED_TARGET libnftnl libmnl)
pkg_check_modules(EGRESS_SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5.2)
pkg_check_modules(EGRESS_TLS REQUIRED IMPORTED_TARGET libssl>=3.0 libcrypto)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.30)

# RHEL 10 has only llhttp. RHEL 9 and Debian 12 have only http-parser, its predecessor.
pkg_check_modules(LLHTTP IMPORTED_TARGET libllhttp>=9.1)
if(LLHTTP_FOUND)
    set(HTTP_PARSER PkgConfig::LLHTTP)
else()
    find_library(HTTP_PARSER http_parser REQUIRED)
endif()

# common/ is linked into both sides.
add_library(egress_address STATIC common/address.c)
add_library(egress_common STATIC common/certificate.c common/channel.c common/rules.c)
target_link_libraries(egress_common PUBLIC base egress_address managed_domain PkgConfig::JANSSON PkgConfig::EGRESS_TLS)

# root/ runs in the daemon, and reads none of the traffic.
add_library(egress_control STATIC
    root/approvals.c root/control.c root/describe.c root/environment.c root/inside.c root/listeners.c
    root/masking.c root/records.c root/secrets.c root/authority.c root/trust.c root/host_cas.c
    root/redirect.c root/spawn.c root/state.c root/supply.c)
target_link_libraries(egress_control
    PUBLIC managed PkgConfig::SYSTEMD
    PRIVATE egress_common audit wire PkgConfig::NFTNL PkgConfig::PCRE2)

# worker/ runs as the service user. worker/parse/ makes no system call.
add_library(egress_parse STATIC
    worker/parse/buffer.c worker/parse/dns.c worker/parse/hello.c worker/parse/message.c
    worker/parse/socks.c worker/parse/swap.c)
target_link_libraries(egress_parse PUBLIC managed_domain ${HTTP_PARSER})
target_compile_definitions(egress_parse PUBLIC $<$<BOOL:${LLHTTP_FOUND}>:HAVE_LLHTTP>)

add_executable(paddock-egress
    worker/connection.c worker/dial.c worker/exchange.c
    worker/filter.c worker/fronts.c worker/hop.c worker/http.c
    worker/main.c worker/names.c worker/report.c worker/resolver.c worker/stream.c worker/stub.c
    worker/mask.c worker/tls.c worker/tunnel.c worker/vault.c)
target_link_libraries(paddock-egress PRIVATE
    egress_common egress_parse PkgConfig::SYSTEMD PkgConfig::CARES PkgConfig::EGRESS_SECCOMP)
install(TARGETS paddock-egress RUNTIME DESTINATION ${PADDOCK_LIBEXEC_DIR})
