unit_test(egress_rules managed)
unit_test(egress_parsers proxy_parse)
unit_test(egress_masking planner proxy_parse)
unit_test(egress_buffer proxy_parse -Wl,--wrap=free)
