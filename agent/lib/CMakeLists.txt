# A program gets only those files of a static library that it calls.

# The static shell and the PAM module link these two. The shell cannot load a name service.
add_library(lib STATIC
    allowlist.c call.c call_patiently.c designation.c environment.c join.c message.c
    process.c process_capabilities.c replace.c supervise.c text.c)
add_library(directory STATIC directory.c)
target_link_libraries(directory PUBLIC lib PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(lib directory PROPERTIES NO_SANITIZE ON)

add_library(common STATIC
    account.c cgroup.c channel.c disk.c guard.c identity.c invocation.c list.c member.c
    operation.c path.c spawn.c spawn_user.c stamp.c supply.c wildcard.c)
target_link_libraries(common PUBLIC directory PkgConfig::JANSSON)

# Nothing calls this constructor by name.
target_sources(common PRIVATE json_memory.c)
target_link_options(common INTERFACE LINKER:-u,json_memory_install)

add_library(redact STATIC redact/fields.c redact/forms.c redact/redact.c redact/words.c)
target_link_libraries(redact PUBLIC common)

add_library(confine STATIC confine.c)
target_link_libraries(confine PUBLIC PkgConfig::SECCOMP)

# No program with privilege calls these.
target_sources(common PRIVATE host_sockets.c invocation_script.c operation_add.c path_pattern.c stamp_compare.c)

add_library(certificate STATIC certificate.c)
target_link_libraries(certificate PUBLIC PkgConfig::CRYPTO)

# What paddock-log shares with the writers and the readers of records.
add_library(audit_queue STATIC audit/chain.c audit/events.c audit/queue.c)
target_link_libraries(audit_queue PUBLIC lib PkgConfig::NETTLE)

add_library(audit STATIC audit/audit.c audit/channel.c audit/ssh_key.c)
target_link_libraries(audit PUBLIC audit_queue common PkgConfig::SYSTEMD)

add_library(reader STATIC
    reader/duplicates.c reader/fallback.c reader/fields.c
    reader/reader.c reader/resume.c reader/timestamp.c)
target_link_libraries(reader PUBLIC audit)
