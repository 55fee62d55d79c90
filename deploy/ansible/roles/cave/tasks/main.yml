---
- name: Copy the package
  ansible.builtin.copy:
    src: "{{ cave_package }}"
    dest: /var/cache/cave.deb
    mode: "0644"
  register: cave_copied

- name: Install polkit, so that operators can start nodes
  ansible.builtin.apt:
    name: polkitd
    cache_valid_time: 86400

- name: Install the package
  ansible.builtin.apt:
    deb: /var/cache/cave.deb
  register: cave_installed

- name: Reinstall a changed package that has the same version # noqa: no-handler
  ansible.builtin.command: dpkg --install /var/cache/cave.deb
  when: [cave_copied.changed, not cave_installed.changed]
  changed_when: true

- name: Create the config directory
  ansible.builtin.file:
    path: /etc/cave
    state: directory
    # Saving the config creates a file here, which inherits the group.
    group: cave
    mode: "2775"

- name: Copy the key
  ansible.builtin.copy:
    src: "{{ cave_key }}"
    dest: /etc/cave/cave.key
    group: cave
    mode: "0640"
  diff: false
  notify: Restart the nodes

- name: Copy the files that the config references
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /etc/cave/
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ cave_files }}"
  notify: Restart the nodes

- name: Copy the config
  ansible.builtin.copy:
    src: "{{ cave_config }}"
    dest: /etc/cave/deployed.new.toml
    mode: "0644"
    # Unlike `check`, this command needs none of the referenced files.
    validate: cave frustum --config %s

# The order makes an interrupted run safe to repeat: the base is updated only after the merge.
- name: Merge the config with this machine's live edits
  ansible.builtin.command:
    argv:
      - cave
      - edits
      - merge
      - /etc/cave/deployed.new.toml
      - --base=/etc/cave/deployed.toml
      - --config=/etc/cave/cave.toml
      - --json
  register: cave_merged
  changed_when: cave_merged.rc == 0 and (cave_merged.stdout | from_json).changed
  notify: Restart the nodes

- name: Keep the deployed config as the base of the next merge
  ansible.builtin.copy:
    src: /etc/cave/deployed.new.toml
    remote_src: true
    dest: /etc/cave/deployed.toml
    mode: "0644"
  when: not ansible_check_mode

- name: Let the group cave edit the config
  ansible.builtin.file:
    path: /etc/cave/cave.toml
    group: cave
    mode: "0664"
  when: not ansible_check_mode

- name: Add the operators to the group cave
  ansible.builtin.user:
    name: "{{ item }}"
    groups: cave
    append: true
  loop: "{{ cave_operators }}"

- name: Set up a bare X server
  ansible.builtin.include_tasks: display.yml
  when: cave_bare_display

- name: Compute the unit names
  ansible.builtin.command:
    argv: [systemd-escape, --template, cave@.service, --, "{{ item }}"]
  loop: "{{ cave_nodes }}"
  register: cave_units
  changed_when: false
  check_mode: false

- name: Start the nodes at boot
  ansible.builtin.systemd:
    name: "{{ item }}"
    enabled: true
  loop: "{{ cave_units.results | map(attribute='stdout') }}"
  notify: Restart the nodes
