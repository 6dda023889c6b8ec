unit_test(domain managed_domain)
unit_test(egress_rules egress_common)
unit_test(egress_parsers egress_parse)
