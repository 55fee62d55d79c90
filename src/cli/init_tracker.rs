//! The questions of `cave init` about the tracker, which depend on its protocol.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use cave_room::config::{Config, DEFAULT_CONFIG, LOCAL_CONFIG, Protocol, UpAxis, rewrite};
use strum::VariantArray;

/// Asks a question with a default answer, and returns the trimmed answer.
type Ask<'a> = &'a mut dyn FnMut(&str, &str) -> io::Result<String>;

/// Returns `template` with the answers in its `[tracker]` section.
pub fn prompt_for_tracker(template: &str, ask: Ask<'_>) -> io::Result<String> {
    let protocol =
        prompt_until_parsed(ask, "Which protocol does the tracker use", "text", parse_protocol)?;
    if protocol == Protocol::Text {
        return Ok(template.into());
    }
    let mut keys = format!("protocol = \"{protocol}\"\n");
    keys += &prompt_for_source(protocol, ask)?;
    if protocol.traits().default_room_from_axes.is_none() {
        keys += &prompt_for_axes(protocol, ask)?;
    }
    let is_retained =
        |line: &&str| !line.starts_with("# protocol =") && !line.starts_with("# listen =");
    let text = String::from_iter(template.split_inclusive('\n').filter(is_retained));
    Ok(text.replacen("[tracker]\n", &format!("[tracker]\n{keys}"), 1))
}

fn prompt_until_parsed<T>(
    ask: Ask<'_>,
    prompt: &str,
    default_answer: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> io::Result<T> {
    loop {
        let answer = ask(prompt, default_answer)?;
        match parse(if answer.is_empty() { default_answer } else { &answer }) {
            Ok(value) => return Ok(value),
            Err(message) => eprintln!("{message}\n"),
        }
    }
}

fn parse_protocol(answer: &str) -> Result<Protocol, String> {
    let names = Vec::from_iter(Protocol::VARIANTS.iter().map(Protocol::to_string));
    let index = names.iter().position(|name| name.eq_ignore_ascii_case(answer));
    index
        .map(|index| Protocol::VARIANTS[index])
        .ok_or_else(|| format!("answer one of {}", names.join(", ")))
}

/// Returns the key `server`, or the keys `listen` and `from`.
fn prompt_for_source(protocol: Protocol, ask: Ask<'_>) -> io::Result<String> {
    let traits = protocol.traits();
    if traits.default_server_port.is_some() {
        let prompt = "Which host runs the tracker's server";
        return prompt_until_parsed(ask, prompt, "localhost", |answer| {
            format_server_key(protocol, answer)
        });
    }
    let prompt = "Which IP address does the tracker send from (or: any, localhost)";
    prompt_until_parsed(ask, prompt, "any", |answer| {
        format_listen_keys(traits.default_listen_port, answer)
    })
}

fn format_server_key(protocol: Protocol, answer: &str) -> Result<String, String> {
    let key = format!("server = {answer:?}\n");
    let section = format!("[tracker]\nprotocol = \"{protocol}\"\n{key}");
    let text = DEFAULT_CONFIG.replacen("[tracker]\n", &section, 1);
    match Config::parse(&text, Path::new(LOCAL_CONFIG)) {
        Ok(_) => Ok(key),
        Err(_) => Err("answer a host name or an IP address, with an optional port".into()),
    }
}

fn format_listen_keys(port: u16, answer: &str) -> Result<String, String> {
    let format_listen = |ip: IpAddr| format!("listen = \"{}\"\n", SocketAddr::new(ip, port));
    let sender = match answer.to_lowercase().as_str() {
        "any" => return Ok(format_listen(Ipv4Addr::UNSPECIFIED.into())),
        "localhost" => Ipv4Addr::LOCALHOST.into(),
        text => text
            .parse::<IpAddr>()
            .map_err(|_| "answer an IP address without a port, any or localhost")?,
    };
    let (unspecified, loopback): (IpAddr, IpAddr) = match sender {
        _ if sender.is_loopback() || sender.is_unspecified() || sender.is_multicast() => {
            return Ok(format_listen(sender));
        }
        IpAddr::V4(_) => (Ipv4Addr::UNSPECIFIED.into(), Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(_) => (Ipv6Addr::UNSPECIFIED.into(), Ipv6Addr::LOCALHOST.into()),
    };
    let comment = "# the tracker, and `cave track simulate` on this machine";
    Ok(format!("{}from = [\"{sender}\", \"{loopback}\"]  {comment}\n", format_listen(unspecified)))
}

/// Returns the key `axes`, or nothing if the up axis is unknown.
fn prompt_for_axes(protocol: Protocol, ask: Ask<'_>) -> io::Result<String> {
    let (hint, default_answer) = match protocol {
        Protocol::Dtrack => ("z for a \"Normal\" room calibration, y for \"Powerwall\"", "z"),
        Protocol::Natnet => ("y or z, as in Motive's streaming settings", "y"),
        _ => ("y, z or unknown", "unknown"),
    };
    let prompt = format!("Which axis of the tracker points up ({hint})");
    prompt_until_parsed(ask, &prompt, default_answer, |answer| {
        let up_axis = match answer.to_lowercase().as_str() {
            "y" => UpAxis::Y,
            "z" => UpAxis::Z,
            "unknown" => return Ok(String::new()),
            _ => return Err("answer y, z or unknown".into()),
        };
        Ok(format!("axes = {}\n", rewrite::format_axes(up_axis.room_from_axes())))
    })
}

#[cfg(test)]
mod tests {
    use cave_room::config::TrackerSettings;

    use super::*;

    fn answer_questions(answers: &[&str]) -> TrackerSettings {
        let mut remaining = answers.iter();
        let mut ask = |_: &str, _: &str| Ok(remaining.next().unwrap().to_string());
        let text = prompt_for_tracker(DEFAULT_CONFIG, &mut ask).unwrap();
        assert_eq!(remaining.next(), None);
        Config::parse(&text, Path::new(LOCAL_CONFIG)).unwrap().tracker
    }

    #[test]
    fn dtrack_answers_set_listen_from_and_axes() {
        let tracker =
            answer_questions(&["art", "DTrack", "198.51.100.7:5000", "198.51.100.7", "x", ""]);
        assert_eq!(tracker.listen.to_string(), "0.0.0.0:5000");
        assert_eq!(
            tracker.allowed_senders,
            [IpAddr::from([198, 51, 100, 7]), Ipv4Addr::LOCALHOST.into()]
        );
        assert_eq!(tracker.coordinates.room_from_axes, UpAxis::Z.room_from_axes());
    }

    #[test]
    fn default_answer_listens_for_any_machine_on_the_port_of_the_protocol() {
        let tracker = answer_questions(&["vicon", ""]);
        assert_eq!(tracker.listen.to_string(), "0.0.0.0:51001");
        assert!(tracker.allowed_senders.is_empty());
    }

    #[test]
    fn vrpn_answers_set_the_server() {
        let tracker = answer_questions(&["vrpn", "no host", "Rig@tracker-pc", ""]);
        assert_eq!(tracker.server.unwrap().to_string(), "tracker-pc:3883");
        assert!(!tracker.has_explicit_axes);
    }

    #[test]
    fn every_protocol_has_valid_default_answers() {
        for &protocol in Protocol::VARIANTS {
            let mut answer = protocol.to_string();
            let text =
                prompt_for_tracker(DEFAULT_CONFIG, &mut |_, _| Ok(std::mem::take(&mut answer)));
            let config = Config::parse(&text.unwrap(), Path::new(LOCAL_CONFIG)).unwrap();
            assert_eq!(config.tracker.protocol, protocol);
        }
    }
}
