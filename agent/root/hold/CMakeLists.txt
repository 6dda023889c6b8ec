target_sources(root PRIVATE file_group.c file_marks.c recorder.c)
