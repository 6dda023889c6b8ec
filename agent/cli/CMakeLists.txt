add_executable(paddock
    approvals.c ask.c audit.c audit_table.c check.c doctor.c enroll.c inquiry.c main.c output.c
    run.c sandboxes.c setup.c show.c why.c)
target_link_libraries(paddock
    PRIVATE account audit doctor enrollment managed reports run trail views wire)
install(TARGETS paddock)
