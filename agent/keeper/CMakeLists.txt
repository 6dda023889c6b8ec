add_library(invocation STATIC invocation.c)
target_link_libraries(invocation PUBLIC wire)

add_library(keeper STATIC
    admission.c approvals.c approvals_waiters.c command.c connection.c eviction.c identity.c keeper.c
    ledger.c mounts.c owner.c queries.c redaction.c requests.c running.c session.c site.c upkeep.c
    variables.c)
target_link_libraries(keeper
    PUBLIC PkgConfig::SYSTEMD
    PRIVATE account audit egress_control furnishings invocation launch managed reports sandbox views watch)
