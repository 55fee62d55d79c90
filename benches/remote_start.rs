//! The duration of `cave up` and `cave down` through a real `sshd`, which needs real root.

use cave_test_support::configs::{BOX_ROOM, WALL_NAMES};

use crate::support::{TestSite, now, wait_until};

const ROUND_COUNT: usize = 5;
/// A shell script that simulates four machines on a bridge, each a network namespace with its own
/// `sshd`. systemd cannot run there, so a mock `systemctl` starts the unit's command without
/// waiting for it.
const MACHINES_SCRIPT: &str = r#"set -e
mkdir -p bin /run/sshd
ssh-keygen -q -t ed25519 -N '' -f id
printf '#!/bin/sh\nexec /usr/bin/ssh -F /dev/null -i %s/id -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR "$@"\n' "$PWD" > bin/ssh
cat > bin/systemctl <<END
#!/bin/sh
node=\${3#cave@}; node=\${node%.service}; cd $PWD
if [ \$2 = stop ]; then kill \$(cat \$node.pid); exit; fi
XDG_RUNTIME_DIR=$PWD XDG_CACHE_HOME=$PWD/\$node setsid $CAVE run \$node --headless >/dev/null 2>\$node.log </dev/null &
echo \$! > \$node.pid
END
chmod +x bin/*
ip link add room type bridge; ip addr add 10.213.0.9/24 dev room; ip link set room up
for n in 1 2 3 4; do
    unshare --net /usr/sbin/sshd -D -e -f /dev/null -h $PWD/id -o AuthorizedKeysFile=$PWD/id.pub -o StrictModes=no -o PidFile=none -o SetEnv=PATH=$PWD/bin:/usr/bin:/bin &
    echo $! >> servers; sleep 0.5
    ip link add to$n master room up type veth peer name eth0 netns $!
    nsenter -t $! -n sh -c "ip addr add 10.213.0.$n/24 dev eth0; ip link set eth0 up; ip link set lo up"
done
trap 'kill $(cat servers) $!' TERM
echo ready; sleep 3600 & wait
"#;

pub fn run() {
    let mut config_text = BOX_ROOM.to_owned();
    for (wall_name, host_number) in WALL_NAMES.iter().zip(1..) {
        config_text += &format!(
            "[walls.{wall_name}]\naddress = '10.213.0.{host_number}:7400'\nresolution = [64, 64]\n"
        );
    }
    config_text += "[cluster]\nkey_file = 'cave.key'";
    let site = TestSite::new(&config_text);
    site.run("cave init");
    site.write("machines.sh", MACHINES_SCRIPT.replace("$CAVE", env!("CARGO_BIN_EXE_cave")));
    let mut machines = site.spawn("machines", "sh machines.sh");
    wait_until("the simulated machines", || machines.read_stdout_lines().pop());

    let search_path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    for subcommand in ["up", "down"].repeat(ROUND_COUNT) {
        let start_time = now();
        site.run(&format!("env PATH={search_path} cave {subcommand}"));
        println!("cave {subcommand}: {:.2} s", (now() - start_time).as_secs_f64());
    }
    machines.send_signal("TERM");
    machines.wait_for_exit();
}
