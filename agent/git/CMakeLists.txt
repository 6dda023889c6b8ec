set(folder ${PADDOCK_LIBEXEC_DIR}/git)
install(PROGRAMS helper DESTINATION ${folder})

foreach(name filters hooks minimal unborn)
    configure_file(${name}.conf ${name}.conf @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.conf DESTINATION ${folder})
endforeach()

# All of git's hooks but those of git_has_rare_hooks() in agent/session/files/git.c.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/hooks)
foreach(name
        applypatch-msg commit-msg p4-changelist p4-post-changelist p4-pre-submit
        p4-prepare-changelist post-applypatch post-checkout post-commit post-merge post-receive
        post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push
        pre-rebase pre-receive prepare-commit-msg sendemail-validate update)
    file(CREATE_LINK ../helper ${CMAKE_CURRENT_BINARY_DIR}/hooks/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/hooks DESTINATION ${folder})
