//! Reads the layer's flip log and the nodes' frame logs while they grow.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use cave_test_support::frame_code::decode_color;
use image::RgbImage;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// One line of the flip log. The layer's `flip_log::Flip` documents the fields.
#[derive(Clone, Debug, Deserialize)]
pub struct Flip {
    pub display: String,
    pub flip_ns: u64,
    pub ready_ns: u64,
    pub barrier_member_count: usize,
    pub layers: Vec<LayerPixels>,
}

impl Flip {
    /// Returns the frame code that the image shows, or `None` if it shows none, as when black.
    pub fn decode_frame(&self) -> Option<u32> {
        decode_color(self.layers[0].decode_pixel(0))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct LayerPixels {
    pub width: u32,
    pub height: u32,
    rgb: String,
}

impl LayerPixels {
    pub fn decode_pixel(&self, pixel_index: usize) -> [u8; 3] {
        let value = u32::from_str_radix(&self.rgb[6 * pixel_index..][..6], 16).unwrap();
        let [_, red, green, blue] = value.to_be_bytes();
        [red, green, blue]
    }

    pub fn decode_image(&self) -> RgbImage {
        RgbImage::from_fn(self.width, self.height, |x, y| {
            self.decode_pixel((y * self.width + x) as usize).into()
        })
    }
}

/// The keys of a frame log line that concern scan-out.
#[derive(Clone, Debug, Deserialize)]
pub struct LoggedFrame {
    pub frame: u64,
    pub leader: String,
    pub locked: bool,
    pub time: f64,
    pub ahead_ms: f64,
    pub ordered_ns: u64,
    pub scanout_ns: Option<u64>,
}

/// A file of JSON lines that another process appends to. It need not exist yet.
pub struct JsonLines<T> {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    partial_line: Vec<u8>,
    entries: Vec<T>,
}

impl<T: DeserializeOwned> JsonLines<T> {
    pub fn new(path: PathBuf) -> Self {
        Self { path, reader: None, partial_line: Vec::new(), entries: Vec::new() }
    }

    /// Returns all complete lines so far. Each is parsed once.
    pub fn read_entries(&mut self) -> &[T] {
        if self.reader.is_none() {
            self.reader = File::open(&self.path).ok().map(BufReader::new);
        }
        while let Some(reader) = &mut self.reader
            && reader.read_until(b'\n', &mut self.partial_line).unwrap() > 0
            && self.partial_line.ends_with(b"\n")
        {
            match serde_json::from_slice(&self.partial_line) {
                Ok(entry) => self.entries.push(entry),
                Err(error) => panic!("invalid line in {}: {error}", self.path.display()),
            }
            self.partial_line.clear();
        }
        &self.entries
    }
}
