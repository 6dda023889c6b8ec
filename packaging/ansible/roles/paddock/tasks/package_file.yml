- name: Copy the package
  ansible.builtin.copy:
    src: "{{ paddock_package_file }}"
    dest: /var/cache/{{ paddock_package_file | basename }}
    owner: root
    group: root
    mode: "0644"
  register: paddock_package_copy

- name: Install the deb
  ansible.builtin.apt:
    deb: /var/cache/{{ paddock_package_file | basename }}
  register: paddock_from_deb
  when: ansible_facts.pkg_mgr == "apt" and not (ansible_check_mode and paddock_package_copy is changed)

- name: Install the rpm
  ansible.builtin.dnf:
    name: /var/cache/{{ paddock_package_file | basename }}
    disable_gpg_check: "{{ paddock_allow_unsigned_rpm | bool }}"
  register: paddock_from_rpm
  when: ansible_facts.pkg_mgr != "apt" and not (ansible_check_mode and paddock_package_copy is changed)
