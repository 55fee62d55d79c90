//! Fits a tracker's coordinate system to touched points.
//!
//! For each unit and handedness, the origin and the wand's tip offset are optimized alternately.
//! The combination with the smallest residual is the result.

use cave_geometry::Pose;
use glam::{DMat3, DVec3};

use super::rigid_alignment::{PointPair, align_points};
use crate::config::{CoordinateSystem, LengthUnit, TrackerSettings};

const MIN_POINTS: usize = 4;
/// With at least this many points, the wand's tip offset is estimated too.
pub const MIN_POINTS_FOR_TIP: usize = 6;
/// The number of times that the tip offset and the origin are refined in turn.
const ITERATION_COUNT: usize = 298;
/// The weight of the regularization towards the configured tip offset, which determines the
/// directions that the wand's rotations leave unobservable.
const TIP_PRIOR_WEIGHT: f64 = 0.005;
/// The tip offset is observable if the rotations vary by this sum of squares in each direction.
const MIN_ROTATION_VARIATION: f64 = 0.15;
/// The limit of the estimated tip's distance from the configured one, in metres.
const MAX_TIP_CORRECTION: f64 = 0.6;
/// Points must extend this many metres from any line, and from any plane to show handedness.
const MIN_SPREAD: f64 = 0.25;
/// The largest acceptable RMS residual, in metres.
const MAX_RESIDUAL: f64 = 0.015;

/// A known point of the room, and the pose that the tracker reported while it was touched.
#[derive(Clone, Copy, Debug)]
pub struct PointSample {
    /// The point in room space.
    pub room_point: DVec3,
    /// The pose of the wand's markers, in the tracker's units and axes.
    pub tracker_pose: Pose,
}

/// The number of dimensions that a set of calibration points spans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointSpread {
    /// The points lie near one plane, so they cannot determine the handedness.
    Coplanar,
    /// The points span all three dimensions.
    Spatial,
}

/// The reason why a tracker cannot be calibrated from a set of samples.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum CalibrationError {
    /// There are fewer than four points.
    #[error("at least {MIN_POINTS} points are required")]
    TooFewPoints,
    /// The rotation about the points' common line is undetermined.
    #[error(
        "the points are nearly collinear; one must be {MIN_SPREAD} m from the line of the others"
    )]
    CollinearPoints,
    /// The tip offset cannot be separated from an equal shift of the tracker's origin.
    #[error(
        "cannot estimate the wand's tip offset: the samples have nearly the same orientation; \
         repeat with the wand pointing up, down and sideways, or set `tracker.wand.offset`"
    )]
    SimilarOrientations,
    /// No unit, handedness and origin fits the samples.
    #[error(
        "the fit's residual is {:.0} mm RMS, and the limit is {:.0} mm",
        .residual * 1e3,
        MAX_RESIDUAL * 1e3
    )]
    ResidualTooLarge {
        /// The RMS residual in metres.
        residual: f64,
        /// The index of a sample without which the others fit.
        outlier_index: Option<usize>,
    },
}

/// The estimated values of the `[tracker]` section.
#[derive(Clone, Debug)]
pub struct TrackerCalibration {
    /// The tracker's unit and axes.
    pub coordinates: CoordinateSystem,
    /// The tracker's origin in room space.
    pub origin: Pose,
    /// The vector from the markers to the touching point, in the body's frame with room axes.
    pub tip_offset: DVec3,
    /// Each sample's distance from its room point, in metres.
    pub residuals: Vec<f64>,
    /// Whether the points were coplanar, in which case the configured handedness was kept.
    pub is_coplanar: bool,
}

impl TrackerCalibration {
    /// Returns the root mean square of the residuals, in metres.
    pub fn rms_residual(&self) -> f64 {
        let squared_sum: f64 = self.residuals.iter().map(|residual| residual * residual).sum();
        (squared_sum / self.residuals.len() as f64).sqrt()
    }
}

/// Checks that the room-space `points` can determine a tracker's origin.
pub fn check_spread(points: &[DVec3]) -> Result<PointSpread, CalibrationError> {
    if points.len() < MIN_POINTS {
        return Err(CalibrationError::TooFewPoints);
    }
    let compute_offsets =
        |origin: DVec3| -> Vec<DVec3> { points.iter().map(|&point| point - origin).collect() };
    let extreme_point = points[0] + find_longest_vector(&compute_offsets(points[0]));
    let mut offsets = compute_offsets(extreme_point);
    let _length = remove_widest_dimension(&mut offsets);
    let distance_from_line = remove_widest_dimension(&mut offsets);
    let distance_from_plane = remove_widest_dimension(&mut offsets);
    if distance_from_line < MIN_SPREAD {
        Err(CalibrationError::CollinearPoints)
    } else if distance_from_plane < MIN_SPREAD {
        Ok(PointSpread::Coplanar)
    } else {
        Ok(PointSpread::Spatial)
    }
}

/// One step of Gram-Schmidt orthogonalization: removes the direction of the longest offset from all
/// `offsets`, and returns that offset's length.
fn remove_widest_dimension(offsets: &mut [DVec3]) -> f64 {
    let longest = find_longest_vector(offsets);
    for offset in offsets {
        *offset = offset.reject_from_normalized(longest.normalize_or_zero());
    }
    longest.length()
}

fn find_longest_vector(vectors: &[DVec3]) -> DVec3 {
    let longest = vectors.iter().max_by(|left, right| left.length().total_cmp(&right.length()));
    longest.copied().unwrap_or_default()
}

/// Fits a calibration to `samples`. `settings` provides the handedness for coplanar points, and
/// `configured_tip` is the initial tip offset.
pub fn fit_calibration(
    samples: &[PointSample],
    settings: &TrackerSettings,
    configured_tip: DVec3,
) -> Result<TrackerCalibration, CalibrationError> {
    let calibration = find_best_fit(samples, settings, configured_tip)?;
    let residual = calibration.rms_residual();
    if residual <= MAX_RESIDUAL {
        if configured_tip == DVec3::ZERO && !is_tip_observable(samples) {
            return Err(CalibrationError::SimilarOrientations);
        }
        return Ok(calibration);
    }
    let outlier_index = find_outlier(samples, settings, configured_tip);
    Err(CalibrationError::ResidualTooLarge { residual, outlier_index })
}

fn is_tip_observable(samples: &[PointSample]) -> bool {
    let poses: Vec<Pose> = samples.iter().map(|sample| sample.tracker_pose).collect();
    let scatter: DMat3 = compute_rotation_deviations(&poses)
        .map(|deviation| deviation * deviation.transpose())
        .sum();
    // A tracker without rotations follows a single point, which is then the tip.
    if scatter.abs_diff_eq(DMat3::ZERO, 1e-9) {
        return true;
    }
    scatter.try_inverse().is_some_and(|inverse| {
        let trace: f64 = (0..3).map(|axis| inverse.col(axis)[axis].abs()).sum();
        trace < 2.0 / MIN_ROTATION_VARIATION
    })
}

/// Returns the index of the sample whose removal gives the best acceptable fit, if there is one.
fn find_outlier(
    samples: &[PointSample],
    settings: &TrackerSettings,
    configured_tip: DVec3,
) -> Option<usize> {
    let fit_without = |index: usize| {
        let other_samples = [&samples[..index], &samples[index + 1..]].concat();
        let residual = find_best_fit(&other_samples, settings, configured_tip).ok()?.rms_residual();
        (residual <= MAX_RESIDUAL).then_some((index, residual))
    };
    let (index, _) = (0..samples.len())
        .filter_map(fit_without)
        .min_by(|(_, left), (_, right)| left.total_cmp(right))?;
    Some(index)
}

fn find_best_fit(
    samples: &[PointSample],
    settings: &TrackerSettings,
    configured_tip: DVec3,
) -> Result<TrackerCalibration, CalibrationError> {
    let room_points: Vec<DVec3> = samples.iter().map(|sample| sample.room_point).collect();
    let is_coplanar = check_spread(&room_points)? == PointSpread::Coplanar;
    let configured_handedness = settings.coordinates.room_from_axes.determinant();
    let mut handedness_options = vec![configured_handedness];
    if !is_coplanar {
        handedness_options.push(-configured_handedness);
    }
    let mut fits = Vec::new();
    for handedness in handedness_options {
        for (_, unit) in LengthUnit::ALL {
            fits.push(fit_origin_and_tip(samples, unit, handedness, configured_tip));
        }
    }
    let best_fit = fits
        .into_iter()
        .min_by(|left, right| left.rms_residual().total_cmp(&right.rms_residual()))
        .expect("there is a fit for each unit");
    Ok(TrackerCalibration { is_coplanar, ..best_fit })
}

/// Returns the best fit for one `unit`, and for axes whose determinant is `handedness`.
fn fit_origin_and_tip(
    samples: &[PointSample],
    unit: LengthUnit,
    handedness: f64,
    configured_tip: DVec3,
) -> TrackerCalibration {
    let mirror = DMat3::from_diagonal(DVec3::new(1.0, 1.0, handedness));
    let mut coordinates = CoordinateSystem { unit, room_from_axes: mirror };
    let convert_poses = |coordinates: CoordinateSystem| -> Vec<Pose> {
        samples.iter().map(|sample| coordinates.to_room(sample.tracker_pose)).collect()
    };
    // The axes absorb the multiples of 90° in the rotation, which also rotates the bodies' own axes.
    let initial_origin = fit_origin(samples, &convert_poses(coordinates), configured_tip);
    coordinates.room_from_axes = round_to_axes(DMat3::from_quat(initial_origin.rotation) * mirror);

    let poses = convert_poses(coordinates);
    let mut tip_offset = configured_tip;
    let mut origin = fit_origin(samples, &poses, tip_offset);
    if samples.len() >= MIN_POINTS_FOR_TIP {
        for _ in 0..ITERATION_COUNT {
            tip_offset = fit_tip_offset(samples, &poses, origin, configured_tip);
            origin = fit_origin(samples, &poses, tip_offset);
        }
    }
    let residuals = samples
        .iter()
        .zip(&poses)
        .map(|(sample, &pose)| {
            (origin * pose).transform_point(tip_offset).distance(sample.room_point)
        })
        .collect();
    TrackerCalibration { coordinates, origin, tip_offset, residuals, is_coplanar: false }
}

/// Fits the origin for a fixed tip offset. `poses` are the samples' in room units and axes.
fn fit_origin(samples: &[PointSample], poses: &[Pose], tip_offset: DVec3) -> Pose {
    let pairs = poses.iter().zip(samples).map(|(pose, sample)| PointPair {
        source: pose.transform_point(tip_offset),
        target: sample.room_point,
    });
    align_points(&pairs.collect::<Vec<_>>())
}

/// Solves the regularized normal equations for the tip offset, for a fixed `origin`.
fn fit_tip_offset(
    samples: &[PointSample],
    poses: &[Pose],
    origin: Pose,
    configured_tip: DVec3,
) -> DVec3 {
    let mut normal_matrix = DMat3::IDENTITY * TIP_PRIOR_WEIGHT;
    let mut right_side = configured_tip * TIP_PRIOR_WEIGHT;
    for (index, deviation) in compute_rotation_deviations(poses).enumerate() {
        let target = origin.inverse().transform_point(samples[index].room_point);
        normal_matrix += deviation * deviation.transpose();
        right_side += deviation * (target - poses[index].position);
    }
    let correction = normal_matrix.inverse() * right_side - configured_tip;
    configured_tip + correction.clamp_length_max(MAX_TIP_CORRECTION)
}

/// Returns the transposed difference of each pose's rotation matrix from their mean.
fn compute_rotation_deviations(poses: &[Pose]) -> impl Iterator<Item = DMat3> {
    let matrices = poses.iter().map(|pose| DMat3::from_quat(pose.rotation));
    let mean = matrices.clone().sum::<DMat3>() / poses.len() as f64;
    matrices.map(move |matrix| (matrix - mean).transpose())
}

/// Returns the signed permutation matrix that is nearest to the orthogonal `matrix` and has the
/// same handedness.
fn round_to_axes(matrix: DMat3) -> DMat3 {
    let signed_axes = || DVec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
    let handedness = matrix.determinant().signum();
    let mut candidates = Vec::new();
    for x in signed_axes() {
        for y in signed_axes().filter(|&y| x.dot(y) == 0.0) {
            candidates.push(DMat3::from_cols(x, y, x.cross(y) * handedness));
        }
    }
    let measure_similarity =
        |axes: &DMat3| (0..3).map(|index| axes.col(index).dot(matrix.col(index))).sum::<f64>();
    candidates
        .into_iter()
        .max_by(|left, right| measure_similarity(left).total_cmp(&measure_similarity(right)))
        .unwrap_or(matrix)
}
