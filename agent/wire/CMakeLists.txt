add_library(wire STATIC designation.c)
set_target_properties(wire PROPERTIES NO_SANITIZE ON)
