---
cave:
  vars:
    cave_package: /home/me/cave/target/debian/cave.deb
    cave_config: /home/me/room/cave.toml
    cave_key: /home/me/room/cave.key
    cave_operators: [me]
  hosts:
    192.0.2.11: { cave_nodes: [front, floor] }
    192.0.2.12: { cave_nodes: [left, right] }
