galaxy_info:
  role_name: paddock
  author: The Paddock authors
  description: Install Paddock, deploy a validated policy and enroll accounts
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
