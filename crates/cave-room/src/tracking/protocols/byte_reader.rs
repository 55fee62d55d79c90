//! Bounds-checked reads and conversions that the decoders share. Each read advances its slice.

use bytes::{Buf, TryGetError};
use cave_geometry::Pose;
use glam::{DQuat, DVec3};

use super::report::PacketError;

pub(super) const TRUNCATED: PacketError =
    PacketError::Malformed("it is truncated, or in another protocol");

impl From<TryGetError> for PacketError {
    fn from(_: TryGetError) -> Self {
        TRUNCATED
    }
}

pub(super) fn read_bytes<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], PacketError> {
    bytes.split_off(..count).ok_or(TRUNCATED)
}

/// Reads a string and its NUL terminator.
pub(super) fn read_c_string(bytes: &mut &[u8]) -> Result<String, PacketError> {
    let length = bytes.iter().position(|&byte| byte == 0).ok_or(TRUNCATED)?;
    let text = String::from_utf8_lossy(&bytes[..length]).into();
    bytes.advance(length + 1);
    Ok(text)
}

/// Reads `N` numbers with `read_number`, which is one of the `try_get` methods of [`Buf`].
pub(super) fn read_numbers<'a, T: Into<f64>, const N: usize>(
    bytes: &mut &'a [u8],
    read_number: impl Fn(&mut &'a [u8]) -> Result<T, TryGetError>,
) -> Result<[f64; N], PacketError> {
    let mut numbers = [0.0; N];
    for number in &mut numbers {
        *number = read_number(bytes)?.into();
    }
    Ok(numbers)
}

/// Returns the bytes before the first NUL, or all of them if there is none.
pub(super) fn trim_at_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Converts `x y z qx qy qz qw` to a pose, without normalizing the quaternion.
pub(super) fn pose_from_array([x, y, z, quaternion @ ..]: [f64; 7]) -> Pose {
    Pose { position: DVec3::new(x, y, z), rotation: DQuat::from_array(quaternion) }
}

/// Returns `None` if `number` is fractional or outside the range of `u32`.
pub(super) fn to_exact_u32(number: f64) -> Option<u32> {
    let integer = number as u32;
    (f64::from(integer) == number).then_some(integer)
}
