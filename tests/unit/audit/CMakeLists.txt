unit_test(timestamp reader)
unit_test(reader reader)
target_sources(test_reader PRIVATE
    ${PROJECT_SOURCE_DIR}/agent/cli/audit/gaps.c ${PROJECT_SOURCE_DIR}/agent/cli/audit/runs.c)
unit_test(turns audit_queue)
target_sources(test_turns PRIVATE ${PROJECT_SOURCE_DIR}/agent/log/turns.c)
