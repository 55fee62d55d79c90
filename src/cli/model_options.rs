//! The options that state a model's unit and up axis.

use cave_room::config::{LengthUnit, ModelAxes, UpAxis};
use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(Clone, Copy, Default, clap::Args)]
pub struct ModelOptions {
    /// The model's unit [default: from MODEL.cave.toml, the config or the format]
    #[arg(long, value_name = "UNIT", ignore_case = true)]
    #[arg(value_parser = create_choice_parser(&LengthUnit::ALL))]
    units: Option<LengthUnit>,
    /// The model's up axis [default: from MODEL.cave.toml, the config or the format]
    #[arg(long, value_name = "AXIS", ignore_case = true)]
    #[arg(value_parser = create_choice_parser(&[("y", UpAxis::Y), ("z", UpAxis::Z)]))]
    up: Option<UpAxis>,
}

impl ModelOptions {
    pub fn to_axes(self) -> ModelAxes {
        ModelAxes { unit: self.units, up: self.up }
    }
}

fn create_choice_parser<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name)).try_map(move |text| {
        let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        choice.map(|&(_, value)| value).ok_or("unknown value")
    })
}
