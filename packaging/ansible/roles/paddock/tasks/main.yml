- name: Install from the host's repositories
  ansible.builtin.package:
    name: paddock
  register: paddock_from_repository
  when: not paddock_package_file

- name: Install from a file
  ansible.builtin.include_tasks: package_file.yml
  when: paddock_package_file | length > 0

- name: Find whether the package is yet to come
  ansible.builtin.set_fact:
    paddock_is_pending: >-
      {{ ansible_check_mode and [paddock_from_repository, paddock_package_copy | default({}),
         paddock_from_deb | default({}), paddock_from_rpm | default({})] | select("changed") | list | length > 0 }}

- name: Say what a check cannot tell
  ansible.builtin.debug:
    msg: The package is yet to be installed, so the policy and the accounts were NOT checked.
  changed_when: true
  when: paddock_is_pending | bool

- name: Configure
  ansible.builtin.include_tasks: configure.yml
  when: not paddock_is_pending | bool
