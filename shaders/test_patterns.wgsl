// Test patterns and the overlay message. This extends `output.wgsl`, so they are warped, blended
// and encoded like the scene.

// The values of `TestPattern`.
const PATTERN_IDENTIFY = 1u;
const PATTERN_GRID = 2u;
const PATTERN_EYES = 3u;
const PATTERN_SYNC = 4u;
const PATTERN_RAMP = 5u;
const PATTERN_WHITE = 6u;
const PATTERN_BLACK = 7u;

// The fraction of linear light that an overlay removes. The rest keeps the room dimly lit.
const OVERLAY_DIMMING = 0.93;
const OVERLAY_TEXT_LUMINANCE = 0.6;
// The number of frames in which the sync pattern's bar crosses the image.
const SYNC_BAR_PERIOD = 30u;

@group(2) @binding(0) var text_texture: texture_2d<f32>;

// Converts `uv` to layout coordinates: those of the largest centred 2:1 rectangle in the image,
// with x from -1 to 1, and y from -0.5 at the top to 0.5.
fn compute_layout_position(uv: vec2f) -> vec2f {
    return (uv - 0.5) * vec2f(params.aspect_ratio, 1.0) / min(params.aspect_ratio / 2.0, 1.0);
}

fn sample_text_coverage(layout_position: vec2f) -> f32 {
    let uv = layout_position * vec2f(0.5, 1.0) + 0.5;
    return textureSampleLevel(text_texture, bilinear_sampler, uv, 0.0).r;
}

// The projector's caption, an up arrow and a border, on a background with the projector's hue.
fn draw_identify_pattern(uv: vec2f, layout_position: vec2f) -> vec3f {
    let from_tip = vec2f(abs(layout_position.x), layout_position.y + 0.47);
    let is_in_shaft = from_tip.x < 0.03 && from_tip.y < 0.24;
    let is_arrow = select(is_in_shaft, from_tip.x < from_tip.y, from_tip.y < 0.11);
    let is_border = any(min(uv, 1.0 - uv) * vec2f(params.aspect_ratio, 1.0) < vec2f(0.01));
    let background = 0.04 + 0.035 * cos(6.2832 * (params.hue + vec3f(0.0, 0.33, 0.67)));
    let text_coverage = sample_text_coverage(layout_position - vec2f(0.0, 0.06));
    return mix(background, vec3f(1.0), max(f32(is_arrow || is_border), text_coverage));
}

// Returns, for each room axis, the pixel's coverage by lines that are `step` metres apart and
// `width` pixels wide. `pixel_size` is the pixel's extent along each axis in metres.
fn compute_line_coverage(position: vec3f, pixel_size: vec3f, step: f32, width: f32) -> vec3f {
    let distance = abs(position - round(position / step) * step) / max(pixel_size, vec3f(1e-9));
    // A wall that is parallel to an axis's planes has no lines for that axis.
    let intersects_planes = pixel_size > vec3f(0.05 * length(pixel_size));
    let density_fade = saturate(step / pixel_size / 2.0 - 1.0);
    return saturate(0.5 + 0.5 * width - distance) * vec3f(intersects_planes) * density_fade;
}

// The intersections of the screen with the room's coordinate planes, which meet at every wall edge.
// The planes through the origin are orange.
fn draw_grid_pattern(position: vec3f, pixel_size: vec3f) -> vec3f {
    let grid = max(
        0.25 * compute_line_coverage(position, pixel_size, params.minor_grid_step, 1.0),
        compute_line_coverage(position, pixel_size, params.major_grid_step, 3.0),
    );
    let origin = compute_line_coverage(position, pixel_size, 1e9, 3.0);
    return mix(
        vec3f(max(max(grid.x, grid.y), grid.z)),
        vec3f(1.0, 0.3, 0.0),
        max(max(origin.x, origin.y), origin.z),
    );
}

// Returns the coverage of a seven-segment display of the frame number's last six digits.
fn compute_frame_counter_coverage(layout_position: vec2f) -> f32 {
    // From bit 0: top, middle, bottom, upper left, upper right, lower left, lower right.
    var digit_segments =
        array(0x7du, 0x50u, 0x37u, 0x57u, 0x5au, 0x4fu, 0x6fu, 0x51u, 0x7fu, 0x5fu);
    var powers_of_ten = array(100000u, 10000u, 1000u, 100u, 10u, 1u);
    let column = layout_position.x / 0.3 + 3.0;
    let digit = params.frame_number / powers_of_ten[clamp(i32(column), 0, 5)] % 10u;
    let segments = digit_segments[digit];
    // The segments are at -1, 0 and 1 in these coordinates.
    let local = vec2f((fract(column) - 0.5) / 0.28, layout_position.y / 0.2);
    let is_horizontal_segment = abs(local.y - round(local.y)) < 0.1
        && (segments >> u32(round(local.y) + 1.0) & 1u) == 1u;
    let is_vertical_segment = abs(local.x) > 0.75
        && (segments >> (3u + u32(local.x > 0.0) + 2u * u32(local.y > 0.0)) & 1u) == 1u;
    let is_in_digit = abs(layout_position.x) < 0.9 && abs(local.x) < 1.25 && abs(local.y) < 1.1;
    return f32(is_in_digit && (is_horizontal_segment || is_vertical_segment));
}

// The frame counter, and a vertical bar that advances in every frame.
fn draw_sync_pattern(uv: vec2f, layout_position: vec2f) -> vec3f {
    let is_bar = u32(uv.x * f32(SYNC_BAR_PERIOD)) == params.frame_number % SYNC_BAR_PERIOD;
    return vec3f(max(compute_frame_counter_coverage(layout_position), 0.5 * f32(is_bar)));
}

// Grey, red, green and blue sRGB ramps. They use wall coordinates, so they continue through an
// overlap of two projectors.
fn draw_ramp_pattern(uv: vec2f) -> vec3f {
    let wall_uv = saturate(params.wall_area.xy + flip_v(uv) * params.wall_area.zw);
    let intensity =
        select(pow((wall_uv.x + 0.055) / 1.055, 2.4), wall_uv.x / 12.92, wall_uv.x < 0.04045);
    let band = i32(6.0 * wall_uv.y);
    return intensity * vec3f(vec3(band > 2) | (vec3(band) == vec3(2, 1, 0)));
}

// Draws the test pattern, or the view if there is none, under the overlay message.
@fragment
fn fs_pattern_and_overlay(fragment: WarpVertexOutput) -> @location(0) vec4f {
    let position_dx = dpdx(fragment.room_position);
    let position_dy = dpdy(fragment.room_position);
    let pixel_size = sqrt(position_dx * position_dx + position_dy * position_dy);
    let layout_position = compute_layout_position(fragment.uv);
    var color: vec3f;
    switch params.pattern {
        case PATTERN_IDENTIFY: {
            color = draw_identify_pattern(fragment.uv, layout_position);
        }
        case PATTERN_GRID: {
            color = draw_grid_pattern(fragment.room_position, pixel_size);
        }
        case PATTERN_EYES: {
            let text_offset = vec2f(0.8 * params.eye_offset, 0.0);
            color = vec3f(sample_text_coverage(layout_position - text_offset));
        }
        case PATTERN_SYNC: {
            color = draw_sync_pattern(fragment.uv, layout_position);
        }
        case PATTERN_RAMP: {
            color = draw_ramp_pattern(fragment.uv);
        }
        case PATTERN_WHITE: {
            color = vec3f(1.0);
        }
        case PATTERN_BLACK: {
            color = vec3f(0.0);
        }
        default: {
            color = sample_view(fragment);
        }
    }
    color = color * (1.0 - OVERLAY_DIMMING * params.overlay_opacity)
        + OVERLAY_TEXT_LUMINANCE * params.overlay_opacity * sample_text_coverage(layout_position);
    if belongs_to_other_eye(fragment) {
        discard;
    }
    // The identify pattern is not edge blended, so that it shows the projector's full extent.
    let is_identify = params.pattern == PATTERN_IDENTIFY;
    let blended_color = select(apply_edge_blending(color, fragment), color, is_identify);
    return encode_output(blended_color, fragment);
}
