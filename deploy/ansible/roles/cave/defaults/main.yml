---
# Files on the machine that runs Ansible.
cave_package: cave.deb
cave_config: cave.toml
cave_key: cave.key
# Masks, calibrations and models, which are put beside the config.
cave_files: []
# This machine's nodes, by their names in the config.
cave_nodes: []
# Users who may run `cave up`, `cave down` and `cave status`.
cave_operators: []
# Whether to run a bare X server on :0. Without it, the machine's own desktop is used.
cave_bare_display: true
# An xorg.conf for the bare X server, which may define several screens or options such as Stereo.
cave_xorg_config: ""
# Arguments for xrandr. Without them, the monitors of each screen are put side by side.
cave_xrandr: ""
