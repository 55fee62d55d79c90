---
- name: Set up the room's machines
  hosts: cave
  become: true
  roles:
    - cave
