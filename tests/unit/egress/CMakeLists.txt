unit_test(domain managed_domain)
unit_test(egress_rules egress_common)
unit_test(egress_parsers egress_parse)
unit_test(egress_masking egress_control egress_parse)
