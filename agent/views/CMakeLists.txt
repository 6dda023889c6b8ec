add_library(views STATIC
    apply.c automount.c expand.c explain.c follow.c git.c gitconfig.c identity.c layout.c list.c
    mount.c mount_table.c networks.c operations.c path.c pipes.c plan.c protect.c record.c
    reserve.c scan.c screen.c services.c socket_file.c sockets.c stage.c standing.c terminal.c
    tree.c views.c views_host.c views_narrow.c walk.c)
target_link_libraries(views PUBLIC managed process wire base)

install(PROGRAMS sendmail DESTINATION ${PADDOCK_LIBEXEC_DIR})
