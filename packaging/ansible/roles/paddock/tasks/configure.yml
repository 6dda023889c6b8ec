# Under --check each command still runs, with --dry-run.

- name: Wire PAM and verify it
  ansible.builtin.command: paddock setup --json {{ "--dry-run" if ansible_check_mode else "" }}
  check_mode: false
  register: paddock_setup
  changed_when: paddock_setup.rc == 0 and (paddock_setup.stdout | from_json).changed

- name: Deploy the policy
  ansible.builtin.import_tasks: policy.yml

- name: Run the daemon
  ansible.builtin.systemd:
    name: paddockd.service
    enabled: true
    state: started
  when: ansible_facts.service_mgr == "systemd"

- name: Enroll accounts
  ansible.builtin.command: paddock enroll --json {{ "--dry-run" if ansible_check_mode else "" }} -- {{ item | quote }}
  check_mode: false
  loop: "{{ paddock_accounts }}"
  register: paddock_enroll
  changed_when: paddock_enroll.rc == 0 and (paddock_enroll.stdout | from_json).changed
  # Under --check, what enroll needs may be what an earlier task has only foretold.
  ignore_errors: "{{ ansible_check_mode }}"

- name: Release accounts
  ansible.builtin.command: paddock release --json {{ "--dry-run" if ansible_check_mode else "" }} -- {{ item | quote }}
  check_mode: false
  loop: "{{ paddock_released_accounts }}"
  register: paddock_release
  changed_when: paddock_release.rc == 0 and (paddock_release.stdout | from_json).changed
