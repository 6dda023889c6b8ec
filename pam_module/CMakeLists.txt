find_library(PAM_LIBRARY pam REQUIRED)

# PAM looks only in the folder where its own modules are, whatever the prefix.
find_path(PADDOCK_PAM_DIR pam_unix.so REQUIRED
    PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib64 /usr/lib
    PATH_SUFFIXES security NO_DEFAULT_PATH)

add_library(pam_paddock MODULE
    descriptors.c fork_guard.c pam_paddock.c selinux.c service.c session.c terminal.c)
target_link_libraries(pam_paddock PRIVATE directory ${PAM_LIBRARY})
target_link_options(pam_paddock PRIVATE LINKER:-z,defs)
set_target_properties(pam_paddock PROPERTIES PREFIX "" NO_SANITIZE ON)
install(TARGETS pam_paddock DESTINATION ${PADDOCK_PAM_DIR})
