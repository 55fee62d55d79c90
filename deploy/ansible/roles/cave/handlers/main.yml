---
# In an image or a container, where systemd does not run, the units start at the next boot.
- name: Restart the display
  ansible.builtin.systemd:
    name: cave-display.service
    state: restarted
    daemon_reload: true
  when: ansible_facts.service_mgr == "systemd"

- name: Restart the nodes
  ansible.builtin.systemd:
    name: "{{ item }}"
    state: restarted
    daemon_reload: true
    # A node whose projector is off is restarted by systemd.
    no_block: true
  loop: "{{ cave_units.results | map(attribute='stdout') }}"
  when: ansible_facts.service_mgr == "systemd"
