//! The HTTP handlers for the room's geometry, status, thumbnails and settings.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cave_cluster::frame::{SettingsUpdate, TestPattern};
use cave_room::config::{Viewport, Wall};
use cave_room::warp::unfold_walls;
use glam::{DVec3, UVec2, dvec2};
use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::body::JsonBody;
use super::error::HttpError;
use super::state::ConsoleState;
use crate::control;
use crate::net::Thumbnail;

/// The number of planar strips that approximate a cylindrical wall.
const CYLINDER_STRIP_COUNT: u32 = 24;
/// The tiles of the unfolded room are reported in millimetres.
const TILE_UNITS_PER_METRE: f64 = 1000.0;

/// `GET /api/room`.
pub async fn get_room(State(state): State<Arc<ConsoleState>>) -> Json<Value> {
    let config = state.config.borrow();
    let tiles = unfold_walls(&config.room, TILE_UNITS_PER_METRE, UVec2::MAX);
    let walls: Vec<Value> =
        config.room.walls.iter().zip(tiles).map(|(wall, tile)| encode_wall(wall, tile)).collect();
    Json(json!({
        "name": config.name,
        "walls": walls,
        "patterns": TestPattern::VARIANTS,
        "max_upload_bytes": config.console.max_upload_bytes,
    }))
}

fn encode_wall(wall: &Wall, tile: Viewport) -> Value {
    json!({
        "name": wall.name,
        "bottom": sample_horizontal_edge(wall, 0.0),
        "top": sample_horizontal_edge(wall, 1.0),
        "tile": [tile.origin, tile.size],
    })
}

/// Returns the strip boundaries of `wall` from left to right, at the fraction `v` of its height.
fn sample_horizontal_edge(wall: &Wall, v: f64) -> Vec<DVec3> {
    let strip_count = if wall.radius.is_some() { CYLINDER_STRIP_COUNT } else { 1 };
    let surface = wall.surface();
    (0..=strip_count)
        .map(|index| surface.point(dvec2(f64::from(index) / f64::from(strip_count), v)))
        .collect()
}

/// `GET /api/status`.
pub async fn get_status(State(state): State<Arc<ConsoleState>>) -> Json<Value> {
    Json(json!(*state.get_summary().await))
}

/// `GET /api/thumbnails`.
pub async fn get_thumbnails(State(state): State<Arc<ConsoleState>>) -> impl IntoResponse {
    let compute = async {
        // The status query opens the connections that `fetch_thumbnails` uses.
        state.get_summary().await;
        let thumbnails = state.client.fetch_thumbnails().await;
        Value::from_iter(thumbnails.iter().map(encode_thumbnail)).to_string()
    };
    let body = state.thumbnails.get_or_compute(compute).await;
    ([(header::CONTENT_TYPE, "application/json")], String::clone(&body))
}

fn encode_thumbnail(thumbnail: &Thumbnail) -> Value {
    json!({
        "wall": thumbnail.wall_index,
        "area": [thumbnail.area_min, thumbnail.area_max],
        "image": format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(&thumbnail.jpeg)),
    })
}

/// `POST /api/settings`. It responds once the update has taken effect.
pub async fn post_settings(
    State(state): State<Arc<ConsoleState>>,
    JsonBody(mut fields): JsonBody<Map<String, Value>>,
) -> Result<Json<SettingsUpdate>, HttpError> {
    if let Some(Value::String(name)) = fields.get("viewpoint") {
        fields["viewpoint"] = control::find_viewpoint_index(&state.client, name).await?.into();
    }
    if let Some(Value::String(name)) = fields.get("command") {
        fields["command"] = control::find_command_index(&state.client, name).await?.into();
    }
    let update = serde_json::from_value(fields.into()).map_err(|error| {
        HttpError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("invalid settings: {error}"))
    })?;
    control::update_settings(&state.client, update).await?;
    state.invalidate_summary();
    Ok(Json(update))
}
