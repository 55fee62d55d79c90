//! The shapes that an application can draw, and their instances.

use glam::{DQuat, DVec3};

/// The number of variants of [`Shape`] other than `Model`.
const BUILTIN_SHAPE_COUNT: usize = 5;

/// The geometry of a prop. Every shape except a model is centred on its origin, and measures one
/// metre along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A sphere.
    Ball,
    /// A box.
    Cube,
    /// A cylinder whose axis is Y.
    Cylinder,
    /// A cone whose tip points along +Y.
    Cone,
    /// An unlit cylinder, whose colour does not depend on the lighting.
    Rod,
    /// The model with this index in `App::models`, with its own size and origin.
    Model(usize),
}

impl Shape {
    /// Returns a prop of this shape at `position`, in scene coordinates.
    #[inline]
    #[expect(clippy::min_ident_chars, reason = "the name is part of the application API")]
    pub fn at(self, position: DVec3) -> Prop {
        Prop {
            shape: self,
            position,
            scale: DVec3::ONE,
            rotation: DQuat::IDENTITY,
            color: None,
            id: None,
        }
    }

    /// Returns the shape's index in a shape library. For a built-in shape, this is also the index
    /// of its only mesh.
    #[inline]
    pub(super) fn library_index(self) -> usize {
        match self {
            Self::Ball => 0,
            Self::Cube => 1,
            Self::Cylinder => 2,
            Self::Cone => 3,
            Self::Rod => 4,
            Self::Model(model_index) => model_index.saturating_add(BUILTIN_SHAPE_COUNT),
        }
    }
}

/// An instance of a shape. [`Shape::at`] creates one, and [`Drawing::add`](crate::Drawing::add)
/// draws it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Prop {
    pub(super) shape: Shape,
    pub(super) position: DVec3,
    pub(super) scale: DVec3,
    pub(super) rotation: DQuat,
    pub(super) color: Option<[u8; 3]>,
    pub(super) id: Option<usize>,
}

impl Prop {
    /// Scales the prop uniformly by `size`. A built-in shape becomes `size` metres wide.
    #[inline]
    pub fn size(self, size: f64) -> Self {
        self.stretch(DVec3::splat(size))
    }

    /// Scales the prop along each of its own axes by the components of `scale`.
    #[inline]
    pub fn stretch(self, scale: DVec3) -> Self {
        Self { scale: self.scale * scale, ..self }
    }

    /// Sets the prop's rotation.
    #[inline]
    pub fn turn(self, rotation: DQuat) -> Self {
        Self { rotation, ..self }
    }

    /// Replaces the prop's own colour with the sRGB colour `color`.
    #[inline]
    pub fn color(self, color: [u8; 3]) -> Self {
        Self { color: Some(color), ..self }
    }

    /// Makes the prop pickable. When the wand's ray hits it, the hit reports `id`.
    #[inline]
    pub fn id(self, id: usize) -> Self {
        Self { id: Some(id), ..self }
    }
}
