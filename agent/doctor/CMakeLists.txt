add_library(doctor STATIC account.c capture.c host.c probe.c report.c rules.c selinux.c sshd.c units.c)
target_link_libraries(doctor
    PUBLIC account PkgConfig::JANSSON
    PRIVATE egress_control enrollment managed process reports strays trail wire PkgConfig::SYSTEMD)
