unit_test(argv watch)
unit_test(moment trail)
unit_test(trail trail)
