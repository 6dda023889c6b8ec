add_executable(paddockd doorway.c keepers.c main.c policy_watch.c refusals.c)
target_link_libraries(paddockd PRIVATE account audit keeper managed process watch wire)
install(TARGETS paddockd DESTINATION ${CMAKE_INSTALL_SBINDIR})
