add_library(views_scratch STATIC scratch.c)
target_link_libraries(views_scratch PUBLIC planner)

unit_test(ceiling root)
unit_test(gitconfig managed)
unit_test(layout views_scratch)
unit_test(plan views_scratch)
unit_test(id_map root)
unit_test(walk views_scratch)
