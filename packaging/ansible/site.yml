# ansible-playbook -i INVENTORY site.yml. The variables are in roles/paddock/defaults/main.yml.
- name: Roll Paddock out
  hosts: all
  become: true
  roles:
    - paddock
