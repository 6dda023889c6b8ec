add_executable(write_reference main.c schema.c)
target_link_libraries(write_reference PRIVATE managed)

set(template ${CMAKE_CURRENT_SOURCE_DIR}/paddock.conf.5.in)
add_custom_command(OUTPUT policy.schema.json paddock.conf.5
    COMMAND write_reference schema > policy.schema.json
    COMMAND write_reference manual ${template} > paddock.conf.5
    DEPENDS write_reference ${template})
add_custom_target(reference ALL DEPENDS policy.schema.json paddock.conf.5)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/policy.schema.json
    DESTINATION ${CMAKE_INSTALL_DATADIR}/paddock)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/paddock.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)

add_custom_target(policy-keys
    COMMAND write_reference page > ${PROJECT_SOURCE_DIR}/docs/policy-keys.md)
