add_library(views_scratch STATIC scratch.c)
target_link_libraries(views_scratch PUBLIC views)

unit_test(gitconfig views)
unit_test(layout views_scratch)
unit_test(plan views_scratch)
unit_test(walk views_scratch)
