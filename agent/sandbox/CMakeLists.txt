pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp>=2.5.2)

add_library(sandbox STATIC census.c filter.c frame.c frame_build.c)
target_link_libraries(sandbox PUBLIC base process PRIVATE PkgConfig::SECCOMP)

add_library(furnishings STATIC furnishings.c)
target_link_libraries(furnishings PUBLIC egress_control managed sandbox wire)

add_executable(paddock-init init.c)
target_link_libraries(paddock-init PRIVATE process)
set_target_properties(paddock-init PROPERTIES NO_SANITIZE ON)
install(TARGETS paddock-init DESTINATION ${PADDOCK_LIBEXEC_DIR})
