---
- name: Install the X server
  ansible.builtin.apt:
    name: [xserver-xorg-core, x11-xserver-utils, xauth]
    install_recommends: false

- name: Copy the display script
  ansible.builtin.copy:
    src: cave-display
    dest: /usr/local/sbin/
    mode: "0755"
  notify: [Restart the display, Restart the nodes]

- name: Copy the config of the X server
  ansible.builtin.copy:
    src: "{{ cave_xorg_config }}"
    dest: /etc/X11/cave.conf
    mode: "0644"
  when: cave_xorg_config | length > 0
  notify: [Restart the display, Restart the nodes]

- name: Create the drop-in directory of the node unit
  ansible.builtin.file:
    path: /etc/systemd/system/cave@.service.d
    state: directory
    mode: "0755"

- name: Copy the display units and the drop-in of the node unit
  ansible.builtin.template:
    src: "{{ item | basename }}"
    dest: /etc/systemd/system/{{ item }}
    mode: "0644"
  loop: [cave-display.service, cave-monitors.service, cave@.service.d/display.conf]
  notify: [Restart the display, Restart the nodes]

- name: Start the display at boot
  ansible.builtin.systemd:
    name: cave-display.service
    enabled: true
