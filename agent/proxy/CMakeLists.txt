pkg_check_modules(CARES REQUIRED IMPORTED_TARGET libcares>=1.16)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2>=1.43)
pkg_check_modules(TLS REQUIRED IMPORTED_TARGET libssl>=3.0)

# RHEL 10 has only llhttp. RHEL 9 and Debian 12 have only http-parser, its predecessor.
pkg_check_modules(LLHTTP IMPORTED_TARGET libllhttp>=9.1)
if(LLHTTP_FOUND)
    set(HTTP_PARSER PkgConfig::LLHTTP)
else()
    find_library(HTTP_PARSER http_parser REQUIRED)
endif()

# parse/ makes no system call but for memory.
add_library(proxy_parse STATIC
    parse/buffer.c parse/dns.c parse/exclusive.c parse/fields.c parse/graphql.c parse/grpc.c parse/head.c
    parse/hello.c parse/http2.c parse/http2_stream.c parse/message.c parse/push.c parse/sigv4.c parse/socks.c
    parse/swap.c)
target_link_libraries(proxy_parse PUBLIC
    managed resolv ${HTTP_PARSER} PkgConfig::CRYPTO PkgConfig::NGHTTP2)
target_compile_definitions(proxy_parse PUBLIC $<$<BOOL:${LLHTTP_FOUND}>:HAVE_LLHTTP>)

add_executable(paddock-egress
    aws.c clients.c connection.c dial.c exchange.c filter.c fronts.c gate.c gate_approval.c gate_record.c http.c
    http2_tunnel.c http_proxy.c main.c mask.c names.c neighbours.c own.c relay.c report.c request.c resolver.c
    sight.c stream.c stub.c tls.c tls_context.c tunnel.c upstream.c visitors.c worker.c)
target_link_libraries(paddock-egress PRIVATE
    certificate confine proxy_parse redact PkgConfig::SYSTEMD PkgConfig::CARES PkgConfig::TLS)
install(TARGETS paddock-egress RUNTIME DESTINATION ${PADDOCK_LIBEXEC_DIR})
