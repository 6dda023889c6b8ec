add_library(run STATIC builder.c entry.c run.c users.c)
target_link_libraries(run PUBLIC managed PRIVATE furnishings process views)
