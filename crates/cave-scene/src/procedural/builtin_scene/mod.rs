//! The built-in scene: an orrery in an open rotunda, on a hill among mountains.
//!
//! It is laid out in metres for a 3 m room whose floor is centred on the origin. The paving
//! continues the room's floor, the orrery floats inside the room, and its outer orbits cross the
//! room's corners.

mod balloons;
mod landscape;
mod orrery;
mod paving;
mod rotunda;
mod scene_builder;

use fastrand::Rng;

use self::scene_builder::SceneBuilder;
use crate::model::Model;

/// The fraction of light that fog absorbs per metre.
pub(crate) const FOG_DENSITY: f32 = 1.0 / 2600.0;
/// The radius of the paved terrace, in metres.
const TERRACE_RADIUS: f32 = 7.0;
/// Every node must build the same scene, so the seed is fixed.
const RANDOM_SEED: u64 = 7;

pub(crate) fn build_model() -> Model {
    let mut builder = SceneBuilder::new();
    let mut rng = Rng::with_seed(RANDOM_SEED);
    paving::add_paving(&mut builder, &mut rng);
    rotunda::add_rotunda(&mut builder);
    orrery::add_orrery(&mut builder);
    landscape::add_terrain(&mut builder);
    landscape::add_forest(&mut builder, &mut rng);
    balloons::add_balloons(&mut builder, &mut rng);
    builder.into_model()
}
