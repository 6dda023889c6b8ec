cmake_minimum_required(VERSION 3.20)
project(paddock VERSION 0.2.0 LANGUAGES C)

option(PADDOCK_TESTS "Build the unit tests (needs CUnit)" OFF)
option(PADDOCK_WERROR "Treat compiler warnings as errors" OFF)
option(PADDOCK_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

include(CheckCCompilerFlag)
include(CheckIncludeFile)
include(CheckPIESupported)
include(GNUInstallDirs)
check_pie_supported()
find_package(PkgConfig REQUIRED)

# Not CMAKE_INSTALL_LIBEXECDIR, whose value differs between distributions: users name this path.
set(PADDOCK_LIBEXEC_DIR ${CMAKE_INSTALL_PREFIX}/libexec/paddock)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(
    _GNU_SOURCE
    PADDOCK_VERSION="${PROJECT_VERSION}"
    PADDOCK_BIN_DIR="${CMAKE_INSTALL_FULL_BINDIR}"
    PADDOCK_LIBEXEC_DIR="${PADDOCK_LIBEXEC_DIR}")
add_compile_options(
    -Wall -Wextra -Wformat=2 -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
    -Wwrite-strings -Wno-unused-parameter -Wno-missing-field-initializers
    $<$<BOOL:${PADDOCK_WERROR}>:-Werror>)

# glibc warns about level 3 with a compiler that lacks it, such as RHEL 9's gcc 11.
set(CMAKE_REQUIRED_FLAGS "-O2 -Werror -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3")
check_include_file(stdio.h HAVE_FORTIFY_3)
unset(CMAKE_REQUIRED_FLAGS)
set(fortify_level $<IF:$<BOOL:${HAVE_FORTIFY_3}>,3,2>)
add_compile_options(
    -fstack-protector-strong -fstack-clash-protection
    "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=${fortify_level}>")
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
check_c_compiler_flag(-fcf-protection HAVE_CF_PROTECTION)
if(HAVE_CF_PROTECTION)
    add_compile_options(-fcf-protection)
endif()

# ASan cannot be linked statically or loaded late, so the shell and the PAM module, and what they
# link, set the target property NO_SANITIZE. A shared libubsan would load libstdc++ into each program.
if(PADDOCK_SANITIZE)
    set(sanitized "$<NOT:$<BOOL:$<TARGET_PROPERTY:NO_SANITIZE>>>")
    add_compile_options("$<${sanitized}:-Og;-fsanitize=address,undefined;-fno-sanitize-recover=all>")
    add_link_options("$<${sanitized}:-fsanitize=address,undefined;-static-libubsan>")
endif()

pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3.0)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(MOUNT REQUIRED IMPORTED_TARGET mount)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle>=3.7)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.30)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5.2)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

# What reads the mount table and writes the sandbox's redirection.
add_library(kernel_tables INTERFACE)
target_link_libraries(kernel_tables INTERFACE PkgConfig::MNL PkgConfig::MOUNT)

add_subdirectory(agent/lib)
add_subdirectory(managed)
add_subdirectory(agent)
add_subdirectory(shell)
add_subdirectory(pam_module)
add_subdirectory(packaging)

if(PADDOCK_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
