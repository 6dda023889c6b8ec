unit_test(confinement recorder)
set_tests_properties(confinement PROPERTIES SKIP_RETURN_CODE 77)
