unit_test(timestamp reader)
unit_test(reader reader)
unit_test(budget audit)
