//! The camera of one eye in one frame.

use cave_geometry::Camera;
use cave_room::warp::CameraSource;
use glam::DVec3;

use super::state::FrameState;

/// One eye's view through one wall.
#[derive(Clone, Copy, Debug)]
pub struct EyeView {
    /// The camera, in world space.
    pub camera: Camera,
    /// The eye's position in world space. It differs from the camera's position when the eye has
    /// passed through the wall, because the camera stays just inside the room.
    pub eye: DVec3,
}

impl FrameState {
    /// Returns the view through `source` of an eye `eye_offset` metres to the right of the head's
    /// centre. `near` and `far` are the clip distances in metres of the room.
    pub fn compute_eye_view(
        &self,
        source: &CameraSource,
        eye_offset: f64,
        near: f64,
        far: Option<f64>,
    ) -> EyeView {
        let room_view = match *source {
            CameraSource::Slab(slab) => {
                let eye = self.head.pose.transform_point(DVec3::X * eye_offset);
                EyeView { camera: slab.camera(eye, near, far), eye }
            }
            CameraSource::Free(camera) => EyeView { camera, eye: camera.pose.position },
        };
        let world_from_room = self.navigation.world_from_room;
        EyeView {
            camera: world_from_room.transform_camera(&room_view.camera),
            eye: world_from_room.transform_point(room_view.eye),
        }
    }
}
