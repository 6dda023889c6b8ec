# A .deb or .rpm file on the control machine. If empty, the package comes from the host's repositories.
paddock_package_file: ""

# Whether dnf may install that file though no key that the host trusts has signed it, as with an rpm
# that you have built yourself.
paddock_allow_unsigned_rpm: false

# A folder on the control machine with the whole policy: policy.conf, policy.d and any other files.
# If empty, the role starts from the policy that the host has.
paddock_policy_dir: ""

# A file on the control machine that replaces policy.conf, or empty.
paddock_policy_file: ""

# Files on the control machine, *.conf or *.json, for /etc/paddock/policy.d.
paddock_drop_ins: []

# Files that only root may read, which may be encrypted with Ansible Vault: values and keys for
# /etc/paddock, and drop-ins that hold a password.
paddock_secret_files: []
paddock_secret_drop_ins: []

# Names of files to delete from /etc/paddock/policy.d, and of secret files to delete from /etc/paddock.
paddock_retired_drop_ins: []
paddock_retired_files: []

# Existing accounts to enroll, and accounts to make ordinary again.
paddock_accounts: []
paddock_released_accounts: []
