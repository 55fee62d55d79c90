//! Identifies an image by its content.

use image::RgbaImage;

pub(super) fn hash_image(image: &RgbaImage) -> [u8; blake3::OUT_LEN] {
    blake3::Hasher::new().update(&image.width().to_le_bytes()).update_rayon(image).finalize().into()
}
