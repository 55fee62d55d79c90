//! Encodes a frame's room time in a colour, so that a flip can be identified by its content.

/// Codes repeat after this many milliseconds.
pub const CODE_COUNT: u32 = LEVEL_COUNT.pow(3);
const LEVEL_COUNT: u32 = 60;
/// The distance between two levels of a channel, which tolerates a rounding error of 1.
const LEVEL_STEP: u32 = 4;
/// The lowest level. Black is no code.
const FIRST_LEVEL: u32 = 8;

/// Returns the code of the frame whose room time is `time`, in seconds.
pub fn compute_code(time: f64) -> u32 {
    ((time * 1e3).round() as u64 % u64::from(CODE_COUNT)) as u32
}

/// Returns the sRGB colour of `code`.
pub fn encode_color(code: u32) -> [u8; 3] {
    let divisors = [LEVEL_COUNT * LEVEL_COUNT, LEVEL_COUNT, 1];
    divisors.map(|divisor| (FIRST_LEVEL + code / divisor % LEVEL_COUNT * LEVEL_STEP) as u8)
}

/// Returns the code of `color`, or `None` if a channel is outside the range of levels.
pub fn decode_color(color: [u8; 3]) -> Option<u32> {
    let mut code = 0;
    for channel in color {
        let level = (u32::from(channel) + LEVEL_STEP / 2).checked_sub(FIRST_LEVEL)? / LEVEL_STEP;
        if level >= LEVEL_COUNT {
            return None;
        }
        code = code * LEVEL_COUNT + level;
    }
    Some(code)
}
