//! Replaces a mesh by several submeshes, and gives each submesh the instances of the original.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::{AnimatedObject, Model, Object, Rig};

/// Returns the number of objects that refer to each mesh.
pub(super) fn count_instances(model: &Model) -> Vec<usize> {
    let mut instance_counts = vec![0; model.meshes.len()];
    for object in &model.objects {
        instance_counts[object.mesh] += 1;
    }
    instance_counts
}

/// The meshes that were split, and whose additional submeshes have no objects yet.
#[derive(Default)]
pub(super) struct MeshSplits {
    /// For the index of each split mesh, the indices of all of its submeshes except the first.
    added_meshes: BTreeMap<usize, Range<usize>>,
}

impl MeshSplits {
    /// Replaces `meshes[mesh_index]` by the first of `submeshes`, which must not be empty, and
    /// appends the others to `meshes`.
    pub fn replace_mesh<T>(
        &mut self,
        meshes: &mut Vec<T>,
        mesh_index: usize,
        mut submeshes: Vec<T>,
    ) {
        meshes[mesh_index] = submeshes.swap_remove(0);
        if !submeshes.is_empty() {
            self.added_meshes.insert(mesh_index, meshes.len()..meshes.len() + submeshes.len());
            meshes.extend(submeshes);
        }
    }

    /// For each object of a split mesh, appends one object for each added submesh.
    ///
    /// `split_object_sources` has the original object of every object that was appended by this or
    /// an earlier call.
    pub fn add_instances(self, model: &mut Model, split_object_sources: &mut Vec<u32>) {
        if self.added_meshes.is_empty() {
            return;
        }
        let original_count = model.objects.len() - split_object_sources.len();
        let mut added_objects = BTreeMap::new();
        for object_index in 0..model.objects.len() {
            let object = model.objects[object_index];
            let Some(added_meshes) = self.added_meshes.get(&object.mesh) else { continue };
            let first_added_object = model.objects.len();
            model.objects.extend(added_meshes.clone().map(|mesh| Object { mesh, ..object }));
            added_objects.insert(object_index, first_added_object..model.objects.len());

            let original_object = match object_index.checked_sub(original_count) {
                Some(split_index) => split_object_sources[split_index],
                None => object_index as u32,
            };
            split_object_sources.extend(std::iter::repeat_n(original_object, added_meshes.len()));
        }
        for rig in &mut model.rigs {
            animate_added_objects(rig, &added_objects);
        }
    }
}

/// Makes each added object follow the same joint as the object that it was split from.
fn animate_added_objects(rig: &mut Rig, added_objects: &BTreeMap<usize, Range<usize>>) {
    let mut copies = Vec::new();
    for source in &rig.animated_objects {
        if let Some(objects) = added_objects.get(&source.object) {
            copies
                .extend(objects.clone().map(|object| AnimatedObject { object, ..source.clone() }));
        }
    }
    rig.animated_objects.extend(copies);
}
