//! `cave frustum`: prints each wall's off-axis frustum for one eye position.

use std::fmt::Write;

use anyhow::Result;
use serde_json::json;

use super::{Context, parse_eye_position};

#[derive(clap::Args)]
pub struct Arguments {
    /// The eye, in the config's units and axes [default: the head's rest position]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true)]
    eye: Option<String>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let config = context.load_config(None)?.with_flat_walls();
    let eye = match &arguments.eye {
        Some(text) => parse_eye_position(&config, "--eye", text)?,
        None => config.view.head,
    };
    let unit = config.coordinates.unit;
    let mut text = format!(
        "{:<12}{:>13}{:>13}{:>13}{:>13}{:>13}  ({unit})\n",
        "wall", "left", "right", "bottom", "top", "near"
    );
    let mut walls = serde_json::Map::new();
    for wall in &config.room.walls {
        let camera = wall.shape.camera(eye, config.view.near, config.view.far);
        let columns = [
            ("left", camera.left),
            ("right", camera.right),
            ("bottom", camera.bottom),
            ("top", camera.top),
            ("near", camera.near),
        ];
        let mut entry = json!({});
        write!(text, "{:<12}", wall.name)?;
        for (name, metres) in columns {
            let length = metres / unit.metres();
            write!(text, "{length:>13.6}")?;
            entry[name] = length.into();
        }
        writeln!(text)?;
        if let Some(far) = camera.far {
            entry["far"] = (far / unit.metres()).into();
        }
        walls.insert(wall.name.clone(), entry);
    }
    context.print(walls.into(), text)
}
