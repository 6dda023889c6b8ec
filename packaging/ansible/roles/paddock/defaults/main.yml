# A .deb or .rpm file on the control machine. If empty, the package comes from the host's repositories.
paddock_package_file: ""

# A file on the control machine that replaces the shipped /etc/paddock/policy.conf, or empty.
paddock_policy_file: ""

# Files on the control machine, *.conf or *.json, for /etc/paddock/policy.d.
paddock_drop_ins: []

# Names of files to delete from /etc/paddock/policy.d.
paddock_retired_drop_ins: []

# Existing accounts to enroll, and accounts to make ordinary again.
paddock_accounts: []
paddock_released_accounts: []
