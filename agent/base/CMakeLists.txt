add_library(base STATIC text.c)
set_target_properties(base PROPERTIES NO_SANITIZE ON)
