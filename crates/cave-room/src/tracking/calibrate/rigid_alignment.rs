//! The least-squares rigid transform between two point sets, by the method of Horn, "Closed-form
//! solution of absolute orientation using unit quaternions" (1987).

use cave_geometry::Pose;
use glam::{DMat4, DQuat, DVec3, DVec4};

/// The number of times that a matrix is squared to isolate its dominant eigenvector.
const SQUARING_COUNT: usize = 24;

/// Two corresponding points.
pub(super) struct PointPair {
    pub source: DVec3,
    pub target: DVec3,
}

/// Returns the pose that minimizes the squared distances from the transformed sources to the
/// targets.
pub(super) fn align_points(pairs: &[PointPair]) -> Pose {
    let pair_count = pairs.len() as f64;
    let mut source_centroid = DVec3::ZERO;
    let mut target_centroid = DVec3::ZERO;
    for pair in pairs {
        source_centroid += pair.source / pair_count;
        target_centroid += pair.target / pair_count;
    }
    let objective: DMat4 = pairs
        .iter()
        .map(|pair| {
            compute_pair_matrix(pair.source - source_centroid, target_centroid - pair.target)
        })
        .sum();
    let rotation = DQuat::from_vec4(find_dominant_eigenvector(objective).normalize_or(DVec4::W));
    Pose { position: target_centroid - rotation * source_centroid, rotation }
}

/// Returns the matrix of `q -> negated_target * q * source`, whose quadratic form measures how well
/// the rotation `q` maps the source onto the target. It is shifted to have no negative eigenvalue.
fn compute_pair_matrix(source: DVec3, negated_target: DVec3) -> DMat4 {
    let source = DQuat::from_vec4(source.extend(0.0));
    let negated_target = DQuat::from_vec4(negated_target.extend(0.0));
    let [x, y, z, w] =
        DVec4::AXES.map(|axis| DVec4::from(negated_target * DQuat::from_vec4(axis) * source));
    DMat4::from_cols(x, y, z, w) + DMat4::IDENTITY * source.length() * negated_target.length()
}

/// Power iteration by repeated squaring, after which every column is a multiple of the result.
fn find_dominant_eigenvector(mut matrix: DMat4) -> DVec4 {
    for _ in 0..SQUARING_COUNT {
        matrix = matrix * matrix / find_longest_column(matrix).length_squared();
    }
    find_longest_column(matrix)
}

fn find_longest_column(matrix: DMat4) -> DVec4 {
    (0..4)
        .map(|index| matrix.col(index))
        .max_by(|left, right| left.length().total_cmp(&right.length()))
        .unwrap_or_default()
}
