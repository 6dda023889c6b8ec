add_executable(paddock
    approvals.c ask.c audit.c audit_table.c check.c enroll.c inquiry.c main.c output.c sandboxes.c
    setup.c show.c why.c
    doctor/account.c doctor/capture.c doctor/command.c doctor/host.c doctor/probe.c doctor/report.c
    doctor/rules.c doctor/selinux.c doctor/sshd.c doctor/units.c
    run/builder.c run/command.c run/entry.c run/run.c run/users.c)
target_link_libraries(paddock PRIVATE enrollment planner root strays)
install(TARGETS paddock)
