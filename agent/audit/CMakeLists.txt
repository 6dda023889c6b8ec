add_library(audit STATIC audit.c events.c)
target_link_libraries(audit PUBLIC base PRIVATE PkgConfig::SYSTEMD PkgConfig::JANSSON)
