//! The display layer itself, under `crates/cave-present/test_client`.

use serde::Deserialize;

use crate::modelled_room::layer::{
    Blocking, Control, Driver, LayerStack, ModelledDisplay, install_layer, set_control,
};
use crate::modelled_room::logs::{Flip, JsonLines};
use crate::support::{Process, TestSite, example_path, now_ns, wait_until, wait_until_true};

const DISPLAY_NAMES: [&str; 3] = ["first", "second", "clock"];
/// The index of a display that is outside the barrier, and whose flips show that time passes.
const CLOCK_DISPLAY: usize = 2;
const REFRESH_NS: u64 = 25_000_000;
const PHASE: f64 = 0.25;
const LATCH_NS: u64 = 2_000_000;
const FRAME_COUNT: usize = 20;

/// When the client's calls for one frame returned.
#[derive(Deserialize)]
struct CallTimes {
    acquired_ns: u64,
    released_ns: u64,
    /// The number of frames that present wait had reported by `counted_ns`.
    shown_count: usize,
    counted_ns: u64,
    presented_ns: u64,
}

struct LayerFixture {
    site: TestSite,
    flips: JsonLines<Flip>,
    image_count: usize,
}

fn get_width(display_index: usize) -> u32 {
    16 + display_index as u32
}

impl LayerFixture {
    fn new(blocking: Blocking, image_count: usize) -> Self {
        let site = TestSite::empty();
        let latch_ms = LATCH_NS as f64 / 1e6;
        let driver = Driver { blocking, image_count, layer_count: 2, latch_ms, ..Driver::DEFAULT };
        let displays = [0, 1, 2].map(|index| ModelledDisplay {
            name: DISPLAY_NAMES[index].into(),
            extent: [get_width(index), 16],
            refresh_rate: 1e9 / REFRESH_NS as f64,
            phase: PHASE,
        });
        let flips = install_layer(&site, driver, &displays);
        Self { site, flips, image_count }
    }

    /// `barrier` is `on` or `off`.
    fn start_client(&self, display_index: usize, barrier: &str) -> Process {
        let command_line = format!(
            "{} {} present {} {} {barrier}",
            LayerStack::Display.format_command_prefix(),
            example_path("vulkan_client"),
            get_width(display_index),
            self.image_count
        );
        self.site.spawn(DISPLAY_NAMES[display_index], &command_line)
    }

    fn read_flips(&mut self, display_index: usize, start_ns: u64) -> Vec<Flip> {
        let flips = self.flips.read_entries().iter();
        let name = DISPLAY_NAMES[display_index];
        flips.filter(|flip| flip.display == name && flip.flip_ns > start_ns).cloned().collect()
    }

    /// Returns the next `count` flips of a display.
    #[track_caller]
    fn wait_for_flips(&mut self, display_index: usize, count: usize) -> Vec<Flip> {
        let start_ns = now_ns();
        wait_until(&format!("{count} flips of {}", DISPLAY_NAMES[display_index]), || {
            self.read_flips(display_index, start_ns).get(..count).map(<[_]>::to_vec)
        })
    }

    /// Asserts that the first display flips nothing but what the barrier has already received.
    #[track_caller]
    fn assert_barrier_is_stalled(&mut self) {
        self.wait_for_flips(CLOCK_DISPLAY, 2);
        let start_ns = now_ns();
        self.wait_for_flips(CLOCK_DISPLAY, FRAME_COUNT);
        let flip_count = self.read_flips(0, start_ns).len();
        assert!(flip_count <= self.image_count, "{flip_count} flips without the second member");
    }
}

fn assert_flips_follow_the_grid(flips: &[Flip]) {
    let phase_ns = (PHASE * REFRESH_NS as f64) as u64;
    let mut previous_flip_ns = 0;
    for (index, flip) in flips.iter().enumerate() {
        let earliest_ns = (flip.ready_ns + LATCH_NS).max(previous_flip_ns + REFRESH_NS / 2);
        let expected_ns = (earliest_ns - phase_ns).next_multiple_of(REFRESH_NS) + phase_ns;
        assert!(flip.flip_ns.abs_diff(expected_ns) < 1000, "{} is not {expected_ns}", flip.flip_ns);
        let colors: Vec<_> = flip.layers.iter().map(|layer| layer.decode_pixel(0)).collect();
        assert_eq!(colors, [[index as u8, 0, 0], [index as u8, 1, 0]]);
        previous_flip_ns = flip.flip_ns;
    }
}

fn check_driver(blocking: Blocking, image_count: usize) {
    let mut fixture = LayerFixture::new(blocking, image_count);
    let client = fixture.start_client(0, "off");
    wait_until_true("the client's frames", || client.read_stdout_lines().len() > FRAME_COUNT);
    fixture.wait_for_flips(0, image_count);
    let flips = fixture.read_flips(0, 0);
    assert_flips_follow_the_grid(&flips);

    let mut has_acquire_returned_early = false;
    let mut has_present_returned_early = false;
    for (index, line) in
        client.read_stdout_lines()[..FRAME_COUNT].iter().enumerate().skip(image_count)
    {
        let times: CallTimes = serde_json::from_str(line).unwrap();
        let releasing_index = index + 1 - image_count;
        assert!(times.released_ns >= flips[releasing_index].flip_ns);
        assert!(times.shown_count > releasing_index);
        assert!(times.counted_ns >= flips[times.shown_count - 1].flip_ns);
        has_acquire_returned_early |= times.acquired_ns < flips[releasing_index].flip_ns;
        has_present_returned_early |= times.presented_ns < flips[releasing_index + 1].flip_ns;
    }
    assert_eq!(has_acquire_returned_early, blocking == Blocking::Gpu, "{blocking}-{image_count}");
    assert_eq!(
        has_present_returned_early,
        blocking != Blocking::Present,
        "{blocking}-{image_count}"
    );
}

#[test]
fn each_driver_flips_on_the_grid_and_blocks_in_its_own_call() {
    for blocking in [Blocking::Acquire, Blocking::Present, Blocking::Gpu] {
        for image_count in [2, 3] {
            check_driver(blocking, image_count);
        }
    }
}

#[test]
fn blanked_display_flips_once_a_second() {
    let mut fixture = LayerFixture::new(Blocking::Acquire, 3);
    set_control(&fixture.site, &Control { blanked: &["first"], ..Control::default() });
    let _client = fixture.start_client(0, "off");
    let flips = fixture.wait_for_flips(0, 2);
    let interval_ms = (flips[1].flip_ns - flips[0].flip_ns + 500_000) / 1_000_000;
    assert!(interval_ms.is_multiple_of(1000), "an interval of {interval_ms} ms");

    set_control(&fixture.site, &Control::default());
    let flips = fixture.wait_for_flips(0, FRAME_COUNT);
    assert!(
        flips.array_windows().any(|[first, next]| next.flip_ns - first.flip_ns < 2 * REFRESH_NS)
    );
}

#[test]
fn barrier_waits_for_a_stopped_or_hung_member_but_not_for_a_dead_one() {
    let mut fixture = LayerFixture::new(Blocking::Acquire, 2);
    let _clock_client = fixture.start_client(CLOCK_DISPLAY, "off");
    let _first_client = fixture.start_client(0, "on");
    let second_client = fixture.start_client(1, "on");
    fixture.wait_for_flips(0, 1);
    fixture.wait_for_flips(1, 1);

    second_client.send_signal("STOP");
    fixture.assert_barrier_is_stalled();
    second_client.send_signal("CONT");
    fixture.wait_for_flips(0, 5);

    set_control(&fixture.site, &Control { hung: &["second"], ..Control::default() });
    fixture.assert_barrier_is_stalled();
    set_control(&fixture.site, &Control::default());
    fixture.wait_for_flips(0, 5);

    second_client.send_signal("KILL");
    assert_eq!(fixture.wait_for_flips(0, 5)[4].barrier_member_count, 1);

    let [first_times, second_times] = [0, 1].map(|index| {
        let flips = fixture.read_flips(index, 0).into_iter();
        Vec::from_iter(flips.filter(|flip| flip.barrier_member_count == 2).map(|flip| flip.flip_ns))
    });
    assert!(second_times.len() >= 5, "{second_times:?}");
    assert_eq!(first_times[..second_times.len()], second_times);
}
