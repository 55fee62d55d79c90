//! `flips.jsonl`: one line of JSON for each flip, to which all processes append.

use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use serde::Serialize;

use crate::config::CONFIG;
use crate::images::SwapchainImages;

const FILE_NAME: &str = "flips.jsonl";
/// The width and height of the grid of pixels that is logged unless the display is captured.
const SAMPLE_GRID_SIZE: u32 = 8;
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

static FILE: LazyLock<File> = LazyLock::new(|| {
    let path = CONFIG.directory.join(FILE_NAME);
    File::options().create(true).append(true).open(path).expect("cannot create the flip log")
});

/// All times are `CLOCK_MONOTONIC`.
#[derive(Serialize)]
pub struct Flip {
    pub display: &'static str,
    /// The time of the refresh, computed from the display's grid.
    pub flip_ns: u64,
    /// The call to `vkQueuePresentKHR`.
    pub present_ns: u64,
    /// When the present's wait semaphores had signalled.
    pub ready_ns: u64,
    /// The number of swapchains that flipped together in the barrier, or 0 without it.
    pub barrier_member_count: usize,
    pub layers: Vec<LayerPixels>,
}

/// The pixels at the centres of a grid of cells that covers one array layer.
#[derive(Serialize)]
pub struct LayerPixels {
    width: u32,
    height: u32,
    /// Six hexadecimal digits for each pixel, row by row from the top.
    rgb: String,
}

pub fn sample_layers(
    images: &SwapchainImages,
    image_index: u32,
    is_captured: bool,
) -> Vec<LayerPixels> {
    let extent = images.extent;
    let width = if is_captured { extent.width } else { SAMPLE_GRID_SIZE };
    let height = if is_captured { extent.height } else { SAMPLE_GRID_SIZE };
    let mut layers = Vec::new();
    for layer_index in 0..images.layer_count {
        let mut rgb = String::new();
        for row in 0..height {
            for column in 0..width {
                let x = (2 * column + 1) * extent.width / (2 * width);
                let y = (2 * row + 1) * extent.height / (2 * height);
                for channel in images.read_pixel(image_index, layer_index, x, y) {
                    rgb.push(HEX_DIGITS[usize::from(channel >> 4)].into());
                    rgb.push(HEX_DIGITS[usize::from(channel & 15)].into());
                }
            }
        }
        layers.push(LayerPixels { width, height, rgb });
    }
    layers
}

/// Appends the line with one write, so that the lines of different processes do not interleave.
pub fn append_flip(flip: &Flip) {
    let line = serde_json::to_string(flip).unwrap() + "\n";
    (&*FILE).write_all(line.as_bytes()).expect("cannot write the flip log");
}
