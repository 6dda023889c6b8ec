# packaging/CMakeLists.txt tells it where the PAM module and the sysusers file are installed.
add_library(enrollment STATIC accounts.c enroll.c folders.c order.c preflight.c
    sshd_drop_in.c stack.c stack_line.c system.c wiring.c)
target_link_libraries(enrollment
    PUBLIC common
    PRIVATE managed PkgConfig::SYSTEMD ${CMAKE_DL_LIBS})
