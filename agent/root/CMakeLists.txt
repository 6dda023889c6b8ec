add_library(root STATIC
    broker/admission.c broker/approvals.c broker/approvals_network.c broker/approvals_waiters.c broker/approvers.c
    broker/broker.c broker/command.c broker/connection.c broker/eviction.c
    broker/file_marks.c broker/flood.c
    broker/grants.c broker/identity.c broker/jobs.c broker/limits.c broker/mounts.c broker/news.c
    broker/owner.c broker/policy.c broker/queries.c broker/redaction.c broker/requests.c broker/run.c
    broker/running.c broker/sandbox.c broker/session.c broker/ssh_keys.c broker/survey.c
    broker/upkeep.c broker/variables.c broker/verbs.c
    helper/helper.c helper/policy_reader.c
    link/brokers.c link/listener.c loop.c
    mounts/apply.c mounts/automount.c mounts/blanks.c mounts/ceiling.c mounts/ceiling_table.c
    mounts/files.c mounts/follow.c mounts/id_map.c mounts/job.c mounts/layer.c mounts/mirror.c mounts/mount.c
    mounts/mount_table.c mounts/reserve.c mounts/screen.c mounts/stage.c mounts/terminal.c
    mounts/view_table.c
    network/hosts.c network/control.c network/flows.c network/inside.c network/listeners.c
    network/publish.c network/records.c network/redirect.c network/requests.c network/state.c network/store.c
    network/tally.c network/worker.c
    task/life.c task/requests.c task/store.c task/tasks.c)
target_link_libraries(root PUBLIC audit kernel_tables PkgConfig::SECCOMP)

add_executable(paddockd
    daemon/accounts.c daemon/helpers.c daemon/main.c daemon/policy_watch.c
    daemon/refusals.c)
target_link_libraries(paddockd PRIVATE root)
install(TARGETS paddockd DESTINATION ${CMAKE_INSTALL_SBINDIR})

add_subdirectory(base)
add_subdirectory(hold)
add_subdirectory(launch)

install(PROGRAMS mounts/sendmail DESTINATION ${PADDOCK_LIBEXEC_DIR})
