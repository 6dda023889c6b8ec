add_library(views STATIC
    apply.c expand.c explain.c git.c gitconfig.c identity.c layout.c list.c mount.c operations.c
    path.c plan.c protect.c record.c reserve.c sockets.c stage.c standing.c tree.c views.c walk.c)
target_link_libraries(views PUBLIC managed wire base)
