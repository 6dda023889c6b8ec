add_library(cli STATIC
    approvals.c ask.c check.c enroll.c folder.c homes.c inquiry.c log_state.c metrics.c
    output.c pager.c reader_user.c sandboxes.c setup.c show.c url.c why.c
    audit/accounts.c
    audit/command.c audit/cursor_file.c audit/gaps.c audit/ocsf.c audit/ocsf_draft.c
    audit/overflow.c audit/print.c audit/query.c audit/runs.c audit/ship.c audit/shipped.c
    audit/store.c audit/summary.c audit/table.c audit/tree.c audit/tree_json.c audit/tree_text.c
    audit/tamper.c audit/unconfined.c audit/unread.c
    incident/evidence.c incident/freeze.c incident/freezer.c incident/processes.c incident/survey.c
    policy/apply.c policy/attempts.c policy/expect.c policy/replay.c policy/request_wishes.c
    policy/review.c policy/snapshot.c policy/suggest.c policy/trees.c policy/trial.c
    policy/wish_list.c policy/wishes.c
    task/changes.c task/command.c task/diff.c task/git_files.c task/git_refs.c task/journal.c
    task/list.c task/owners.c task/patch.c task/review.c task/stage.c task/tool.c task/transaction.c
    units/bus.c units/service.c units/unwrapped.c units/wrap.c)
target_link_libraries(cli PUBLIC enrollment planner root strays PkgConfig::ZLIB)

add_executable(paddock late.c main.c)
target_link_libraries(paddock PRIVATE cli)
install(TARGETS paddock)

add_module(paddock-verbs
    doctor/account.c doctor/capture.c doctor/command.c doctor/host.c doctor/probe.c doctor/report.c
    doctor/file_records.c doctor/id_map.c doctor/rules.c doctor/selinux.c doctor/sshd.c doctor/units.c
    run/builder.c run/command.c run/entry.c run/run.c run/users.c)
target_link_libraries(paddock-verbs-module PRIVATE cli)
