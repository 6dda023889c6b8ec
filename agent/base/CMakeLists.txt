add_library(base STATIC text.c)
set_target_properties(base PROPERTIES NO_SANITIZE ON)

add_library(account STATIC account.c)
target_link_libraries(account PUBLIC base directory PkgConfig::JANSSON)

add_library(process STATIC process.c)
target_link_libraries(process PUBLIC base)
set_target_properties(process PROPERTIES NO_SANITIZE ON)
