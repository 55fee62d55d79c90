//! The `[tracker]` section.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use cave_geometry::Pose;

use super::address::Address;
use super::cluster::ClusterSettings;
use super::coordinates::{CoordinateSystem, read_axes};
use super::length::LengthUnit;
use super::reader::{TableReader, ValueReader};
use super::tracker_protocol::{Protocol, Transport};

/// The maximum time by which a pose is extrapolated.
pub const MAX_PREDICTION_HORIZON: Duration = Duration::from_millis(200);
/// The maximum length of a body's `offset` in metres. A longer one indicates a wrong unit.
const MAX_BODY_OFFSET: f64 = 2.0;

/// The time for which the head's pose is predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PredictionMode {
    /// The latest sample is used without prediction.
    #[default]
    Off,
    /// The measured display time, plus this latency that cannot be measured.
    Auto(Duration),
    /// This long after the leader computes the frame.
    Fixed(Duration),
}

/// Selects the tracked body that is the head or the wand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BodySettings {
    /// The body's number, name or OSC address.
    pub id: Option<String>,
    /// The pose of the eyes or the wand's tip in the body's frame, with the axes of room space.
    pub offset: Pose,
}

impl BodySettings {
    fn read(mut table: TableReader, file_coordinates: CoordinateSystem) -> Self {
        let id = table.get("id").and_then(|value| read_body_id(&value));
        let offset = file_coordinates.read_pose(&mut table, "offset");
        if offset.position.length() > MAX_BODY_OFFSET {
            table.report_error(
                format!("`{}.offset` is over {MAX_BODY_OFFSET} m long", table.path),
                "bare lengths are in the file's `units`, not the tracker's",
            );
        }
        table.report_unknown_keys();
        Self { id, offset }
    }
}

/// The source of poses, and their transform to room space.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackerSettings {
    /// The tracker's protocol.
    pub protocol: Protocol,
    /// The UDP address to listen on, which may be a multicast group.
    pub listen: SocketAddr,
    /// The address of the VRPN server or of Motive.
    pub server: Option<Address>,
    /// The VRPN device whose sensors numeric body ids refer to.
    pub device: Option<String>,
    /// The senders whose packets are accepted. An empty list accepts any, but one at a time.
    pub allowed_senders: Vec<IpAddr>,
    /// The tracker's units and axes.
    pub coordinates: CoordinateSystem,
    /// Whether `units` is set, and therefore overrides the unit that a message implies.
    pub has_explicit_unit: bool,
    /// Whether `axes` is set, and therefore overrides the axes that a message implies.
    pub has_explicit_axes: bool,
    /// The tracker's origin in room space.
    pub origin: Pose,
    /// The head prediction.
    pub prediction: PredictionMode,
    /// The body that is the viewer's glasses.
    pub head: BodySettings,
    /// The body that is the wand.
    pub wand: BodySettings,
    /// The id of the device that reports the buttons and the stick, if it is not the wand.
    pub controls_id: Option<String>,
}

impl TrackerSettings {
    /// Returns these settings with the units, axes, origin and body offsets of `other`, which a
    /// running node can change. Those of another protocol do not apply.
    pub fn with_calibration_of(&self, other: &Self) -> Self {
        if other.protocol != self.protocol {
            return self.clone();
        }
        Self {
            coordinates: other.coordinates,
            has_explicit_unit: other.has_explicit_unit,
            has_explicit_axes: other.has_explicit_axes,
            origin: other.origin,
            head: BodySettings { offset: other.head.offset, ..self.head.clone() },
            wand: BodySettings { offset: other.wand.offset, ..self.wand.clone() },
            ..self.clone()
        }
    }

    pub(super) fn read(
        mut table: TableReader,
        file_coordinates: CoordinateSystem,
        cluster: &ClusterSettings,
    ) -> Self {
        let protocol = table.get_enum("protocol").unwrap_or(Protocol::Text);
        let traits = protocol.traits();
        let listen = table.get("listen").and_then(|value| read_listen_address(&value));
        let listen = listen.unwrap_or((Ipv4Addr::LOCALHOST, traits.default_listen_port).into());
        report_port_conflict(&table, listen, cluster);
        let server = read_server(&mut table, protocol);
        let senders = table.get("from").and_then(|value| value.read_list("[\"127.0.0.1\"]"));
        let unit = table.get_choice("units", &LengthUnit::ALL);
        let axes = table.get("axes").and_then(|value| read_axes(&value));
        let mut wand_table = table.get_table("wand");
        let settings = Self {
            protocol,
            listen,
            device: server.as_ref().and_then(|server| server.device.clone()),
            server: server.map(|server| server.address),
            allowed_senders: senders.iter().flatten().filter_map(read_sender).collect(),
            coordinates: CoordinateSystem {
                unit: unit.or(traits.default_unit).unwrap_or(file_coordinates.unit),
                room_from_axes: axes
                    .or(traits.default_room_from_axes)
                    .unwrap_or(file_coordinates.room_from_axes),
            },
            has_explicit_unit: unit.is_some(),
            has_explicit_axes: axes.is_some(),
            origin: file_coordinates.read_pose(&mut table, "position"),
            prediction: read_prediction_mode(&mut table),
            head: BodySettings::read(table.get_table("head"), file_coordinates),
            controls_id: wand_table.get("controls").and_then(|value| read_body_id(&value)),
            wand: BodySettings::read(wand_table, file_coordinates),
        };
        table.report_unknown_keys();
        settings
    }

    /// Returns the protocol and address for messages, such as "dtrack on 0.0.0.0:5000".
    pub fn describe_source(&self) -> String {
        match &self.server {
            Some(server) => format!("{} from {server}", self.protocol),
            None => format!("{} on {}", self.protocol, self.listen),
        }
    }

    /// Returns the coordinate system of a body whose messages imply `implied`.
    pub fn resolve_coordinates(&self, implied: Option<CoordinateSystem>) -> CoordinateSystem {
        let select =
            |is_explicit: bool| implied.filter(|_| !is_explicit).unwrap_or(self.coordinates);
        CoordinateSystem {
            unit: select(self.has_explicit_unit).unit,
            room_from_axes: select(self.has_explicit_axes).room_from_axes,
        }
    }

    /// Converts a pose from the tracker's coordinates to room space.
    pub fn to_room(&self, tracker_pose: Pose) -> Pose {
        self.convert_to_room(self.coordinates, tracker_pose)
    }

    /// Converts a pose that is relative to the tracker's origin from `coordinates` to room space.
    pub fn convert_to_room(&self, coordinates: CoordinateSystem, tracker_pose: Pose) -> Pose {
        let room_pose = self.origin * coordinates.to_room(tracker_pose);
        Pose { rotation: room_pose.rotation.normalize(), ..room_pose }
    }

    /// Converts a pose from room space to the tracker's coordinates.
    pub fn from_room(&self, room_pose: Pose) -> Pose {
        self.coordinates.from_room(self.origin.inverse() * room_pose)
    }
}

fn read_listen_address(value: &ValueReader) -> Option<SocketAddr> {
    match Address::read(value)? {
        Address::Ip(address) => Some(address),
        Address::Named { .. } => {
            value.reject("needs an IP address", "write \"0.0.0.0:5000\" for every interface")
        }
    }
}

fn report_port_conflict(table: &TableReader, listen: SocketAddr, cluster: &ClusterSettings) {
    let conflicting_node = cluster.nodes.iter().find(|node| {
        node.address.bind_address() == listen
            || (listen.ip().is_unspecified() && node.address.port() == listen.port())
    });
    if let Some(node) = conflicting_node {
        table.report_error(
            format!("`tracker.listen` is {listen}, but node `{}` uses that port", node.name),
            "change one of the two ports",
        );
    }
}

fn read_sender(value: &ValueReader) -> Option<IpAddr> {
    match value.read_string()?.parse() {
        Ok(address) => Some(address),
        Err(_) => value.reject("contains an invalid IP address", "write each without a port"),
    }
}

/// Reads a string or a non-negative integer.
fn read_body_id(value: &ValueReader) -> Option<String> {
    if value.has_text() {
        value.read_string().map(String::from)
    } else {
        value.read_integer(0..=u32::MAX).map(|number| number.to_string())
    }
}

struct TrackerServer {
    device: Option<String>,
    address: Address,
}

/// Reads `server` in VRPN's syntax, `[Device@][tcp://]host[:port]`.
fn read_server(table: &mut TableReader, protocol: Protocol) -> Option<TrackerServer> {
    let traits = protocol.traits();
    let Some(value) = table.get("server") else {
        if traits.transport == Transport::Tcp {
            table.report_error(
                format!("protocol {protocol} needs `tracker.server`"),
                "write it like server = \"Tracker0@localhost\"",
            );
        }
        return None;
    };
    let Some(default_port) = traits.default_server_port else {
        return value.reject(
            format!("is not used by protocol {protocol}"),
            "remove it, and have the tracker send to `listen`; only vrpn and natnet have a server",
        );
    };
    let text = value.read_string()?;
    let (device, host) = match text.rsplit_once('@') {
        Some((device, host)) => (Some(device.into()), host),
        None => (None, text),
    };
    let host = host.trim_start_matches("tcp://");
    match Address::parse(host).or_else(|| Address::parse(&format!("{host}:{default_port}"))) {
        Some(address) => Some(TrackerServer { device, address }),
        None => value.reject("is not a valid address", "write HOST or HOST:PORT"),
    }
}

fn read_prediction_mode(table: &mut TableReader) -> PredictionMode {
    let latency =
        table.get("latency").and_then(|value| read_duration(&value, "write it like \"12 ms\""));
    let automatic = PredictionMode::Auto(latency.unwrap_or_default());
    let Some(value) = table.get("predict") else { return automatic };
    match value.to_lowercase().as_str() {
        "auto" => automatic,
        "off" => PredictionMode::Off,
        _ => read_duration(&value, "write \"auto\", \"off\" or a duration like \"30 ms\"")
            .map_or(PredictionMode::Off, PredictionMode::Fixed),
    }
}

/// Reads a duration such as `"30 ms"` of at most [`MAX_PREDICTION_HORIZON`].
fn read_duration(value: &ValueReader, help: &str) -> Option<Duration> {
    match parse_milliseconds(&value.to_lowercase()) {
        Some(duration) if duration <= MAX_PREDICTION_HORIZON => Some(duration),
        _ => {
            value.reject(format!("must be a duration of at most {MAX_PREDICTION_HORIZON:?}"), help)
        }
    }
}

fn parse_milliseconds(text: &str) -> Option<Duration> {
    let milliseconds: f64 = text.strip_suffix("ms")?.trim().parse().ok()?;
    Duration::try_from_secs_f64(milliseconds / 1e3).ok()
}
