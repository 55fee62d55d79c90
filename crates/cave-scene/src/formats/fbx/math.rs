//! Converts ufbx's math types to glam's.

use glam::{DAffine3, DQuat, DVec3};

pub(super) fn convert_vector(vector: ufbx::Vec3) -> DVec3 {
    DVec3::new(vector.x, vector.y, vector.z)
}

pub(super) fn convert_quaternion(quaternion: ufbx::Quat) -> DQuat {
    DQuat::from_xyzw(quaternion.x, quaternion.y, quaternion.z, quaternion.w)
}

pub(super) fn convert_matrix(matrix: ufbx::Matrix) -> DAffine3 {
    DAffine3::from_cols(
        DVec3::new(matrix.m00, matrix.m10, matrix.m20),
        DVec3::new(matrix.m01, matrix.m11, matrix.m21),
        DVec3::new(matrix.m02, matrix.m12, matrix.m22),
        DVec3::new(matrix.m03, matrix.m13, matrix.m23),
    )
}
