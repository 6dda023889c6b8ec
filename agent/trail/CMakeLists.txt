add_library(trail STATIC cuts.c fallback.c gaps.c moment.c summary.c trail.c twins.c unconfined.c)
target_link_libraries(trail PUBLIC audit PkgConfig::JANSSON PRIVATE PkgConfig::SYSTEMD)
