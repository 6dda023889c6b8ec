- name: Copy the package
  ansible.builtin.copy:
    src: "{{ paddock_package_file }}"
    dest: /var/cache/{{ paddock_package_file | basename }}
    owner: root
    group: root
    mode: "0644"

- name: Install the deb
  ansible.builtin.apt:
    deb: /var/cache/{{ paddock_package_file | basename }}
  when: ansible_facts.pkg_mgr == "apt"

- name: Install the rpm
  ansible.builtin.dnf:
    name: /var/cache/{{ paddock_package_file | basename }}
  when: ansible_facts.pkg_mgr != "apt"
