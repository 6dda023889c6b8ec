unit_test(moment trail)
unit_test(trail trail)
unit_test(budget audit)
