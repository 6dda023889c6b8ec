- name: Install from the host's repositories
  ansible.builtin.package:
    name: paddock
  when: not paddock_package_file

- name: Install from a file
  ansible.builtin.include_tasks: package_file.yml
  when: paddock_package_file | length > 0

- name: Wire PAM and verify it
  ansible.builtin.command: paddock setup --json
  register: paddock_setup
  changed_when: paddock_setup.rc == 0 and (paddock_setup.stdout | from_json).changed

- name: Deploy the policy
  ansible.builtin.copy:
    src: "{{ paddock_policy_file }}"
    dest: /etc/paddock/policy.conf
    owner: root
    group: root
    mode: "0644"
    validate: paddock check %s --as policy.conf
  when: paddock_policy_file | length > 0

- name: Deploy the drop-ins
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /etc/paddock/policy.d/{{ item | basename }}
    owner: root
    group: root
    mode: "0644"
    validate: paddock check %s --as policy.d/{{ item | basename | quote }}
  loop: "{{ paddock_drop_ins }}"

- name: Delete retired drop-ins
  ansible.builtin.file:
    path: /etc/paddock/policy.d/{{ item | basename }}
    state: absent
  loop: "{{ paddock_retired_drop_ins | select | list }}"

- name: Run the daemon
  ansible.builtin.systemd:
    name: paddockd.service
    enabled: true
    state: started
  when: ansible_facts.service_mgr == "systemd"

- name: Enroll accounts
  ansible.builtin.command:
    argv: [paddock, enroll, --json, --, "{{ item }}"]
  loop: "{{ paddock_accounts }}"
  register: paddock_enroll
  changed_when: paddock_enroll.rc == 0 and (paddock_enroll.stdout | from_json).changed

- name: Release accounts
  ansible.builtin.command:
    argv: [paddock, release, --json, --, "{{ item }}"]
  loop: "{{ paddock_released_accounts }}"
  register: paddock_release
  changed_when: paddock_release.rc == 0 and (paddock_release.stdout | from_json).changed
