pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.13)

# On its own, for the egress worker, which reads no policy.
add_library(managed_domain STATIC domain.c)
