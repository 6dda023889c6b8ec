add_library(trail STATIC fallback.c gaps.c moment.c summary.c trail.c unconfined.c)
target_link_libraries(trail PUBLIC audit PkgConfig::JANSSON PRIVATE PkgConfig::SYSTEMD)
