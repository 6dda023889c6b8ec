# The whole tree is put together in memory, where only root can see it, and then applied in one step.
# That is so under --check too, and counts as no change.

- name: Remember the mode of the run
  ansible.builtin.set_fact:
    paddock_dry_run: "{{ ansible_check_mode }}"
    paddock_shows_diff: "{{ ansible_diff_mode }}"

- name: Make a folder for the new tree
  ansible.builtin.tempfile:
    state: directory
    path: /run
    prefix: paddock-tree-
  register: paddock_tree
  check_mode: false
  changed_when: false

- name: Put the tree together and apply it
  check_mode: false
  diff: false
  block:
    - name: Start from the host's policy
      ansible.builtin.command: >-
        find /etc/paddock -mindepth 1 -maxdepth 1 ( -name policy.conf -o -name policy.d -o -lname .current/* )
        ! -xtype l -exec cp -R -L --preserve=mode -t {{ paddock_tree.path }} {} +
      changed_when: false
      when: not paddock_policy_dir

    - name: Start from the whole policy
      ansible.builtin.copy:
        src: "{{ paddock_policy_dir }}/"
        dest: "{{ paddock_tree.path }}"
        mode: preserve
        directory_mode: "0755"
      changed_when: false
      when: paddock_policy_dir | length > 0

    - name: Add the policy and the drop-ins
      ansible.builtin.copy:
        src: "{{ item.0 }}"
        dest: "{{ paddock_tree.path }}/{{ item.1 }}"
        mode: "0644"
        directory_mode: "0755"
      loop: >-
        {{ [paddock_policy_file] | select | product(["policy.conf"]) | list
           + paddock_drop_ins | product(["policy.d/"]) | list }}
      changed_when: false

    - name: Add the secret files
      ansible.builtin.copy:
        src: "{{ item.0 }}"
        dest: "{{ paddock_tree.path }}/{{ item.1 }}"
        mode: "0600"
        directory_mode: "0755"
      loop: >-
        {{ paddock_secret_files | product([""]) | list + paddock_secret_drop_ins | product(["policy.d/"]) | list }}
      changed_when: false

    - name: Leave out what is retired
      ansible.builtin.file:
        path: "{{ paddock_tree.path }}/{{ item.1 }}{{ item.0 | basename }}"
        state: absent
      loop: >-
        {{ paddock_retired_files | map("basename") | select | product([""]) | list
           + paddock_retired_drop_ins | map("basename") | select | product(["policy.d/"]) | list }}
      changed_when: false

    - name: Test the tree, and make it the policy
      ansible.builtin.command: paddock apply --json {{ "--dry-run" if paddock_dry_run | bool else "" }} {{ paddock_tree.path }}
      register: paddock_apply
      changed_when: paddock_apply.rc == 0 and (paddock_apply.stdout | from_json).changed

    - name: Show what changes
      ansible.builtin.debug:
        msg:
          files: "{{ (paddock_apply.stdout | from_json).files }}"
          changes: "{{ (paddock_apply.stdout | from_json).changes }}"
          warnings: "{{ (paddock_apply.stdout | from_json).warnings }}"
      when: paddock_shows_diff | bool and paddock_apply is changed
  always:
    - name: Remove the folder
      ansible.builtin.file:
        path: "{{ paddock_tree.path }}"
        state: absent
      changed_when: false
