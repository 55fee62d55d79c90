//! Flattens the node hierarchy of a glTF scene into objects, cameras and lights.
//!
//! If the file is animated, the hierarchy is also kept, as a rig with one joint for each node.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::DAffine3;
use gltf::json::{self, Index, Node};

use super::animation::{convert_animation, convert_skin};
use super::document::Document;
use super::error::GltfError;
use super::extensions::NODE_VISIBILITY;
use super::lights::read_node_light;
use super::transforms::{Instances, PreciseTransforms, read_center_transform};
use crate::load_guard::reserve_memory;
use crate::{AnimatedObject, Deformer, Joint, MAX_OBJECTS, Model, Object, Rig};

/// The limit on the vertices that skins and morph targets move, counting every instance.
const MAX_DEFORMED_VERTEX_COUNT: usize = 20_000_000;

/// A glTF primitive that has been added to the model.
pub(super) struct AddedPrimitive {
    /// The index in the model's meshes.
    pub mesh_index: usize,
    pub deformer: Option<Arc<Deformer>>,
}

/// Adds the objects, cameras, lights and animations of the default scene to `model`.
pub(super) fn add_scene(
    model: &mut Model,
    document: &Document,
    json_text: &[u8],
    primitives_by_mesh: &[Vec<AddedPrimitive>],
) -> Result<(), GltfError> {
    let root = &document.root;
    let has_deformers =
        primitives_by_mesh.iter().flatten().any(|primitive| primitive.deformer.is_some());
    let mut builder = SceneBuilder {
        model,
        document,
        primitives_by_mesh,
        precise_transforms: PreciseTransforms::parse_if_needed(root, json_text),
        is_animated: has_deformers || !root.animations.is_empty(),
        rig: Rig { scene_from_model: read_center_transform(root), ..Rig::default() },
        joint_by_node: vec![None; root.nodes.len()],
        skinned_objects: Vec::new(),
        deformed_vertex_count: 0,
    };
    builder.traverse_nodes()?;
    builder.assign_skins()?;
    builder.add_animations();
    builder.model.rigs.push(builder.rig);
    Ok(())
}

/// Returns the nodes of the default scene, or in a file without scenes all nodes without a parent.
fn list_root_nodes(document: &Document) -> Result<Vec<Index<Node>>, GltfError> {
    let root = &document.root;
    if root.scene.is_some() || !root.scenes.is_empty() {
        let scene = document.get(root.scene.unwrap_or(Index::new(0)), "scene")?;
        return Ok(scene.nodes.clone());
    }
    let children = root.nodes.iter().flat_map(|node| node.children.iter().flatten());
    let child_indices: BTreeSet<_> = children.map(Index::value).collect();
    let root_indices = (0..root.nodes.len()).filter(|index| !child_indices.contains(index));
    Ok(root_indices.map(|index| Index::new(index as u32)).collect())
}

fn is_hidden(node: &Node) -> bool {
    let extension = node.extensions.as_ref().and_then(|set| set.others.get(NODE_VISIBILITY));
    extension.is_some_and(|extension| extension["visible"] == false)
}

/// An entry of the traversal stack.
struct PendingNode {
    index: Index<Node>,
    parent_joint: Option<usize>,
    model_from_parent: DAffine3,
    is_parent_visible: bool,
}

/// A node whose joint and transform are known.
struct VisitedNode<'a> {
    node: &'a Node,
    joint: usize,
    model_from_node: DAffine3,
    /// Whether the node and all its ancestors are visible. Otherwise its mesh and light are omitted.
    is_visible: bool,
}

/// An object whose skin can be converted only after all joints are known.
struct SkinnedObject {
    /// The index in the rig's animated objects.
    animated_object: usize,
    skin: Index<json::Skin>,
}

struct SceneBuilder<'a> {
    model: &'a mut Model,
    document: &'a Document<'a>,
    primitives_by_mesh: &'a [Vec<AddedPrimitive>],
    precise_transforms: PreciseTransforms,
    /// If this is false, `rig` stays empty.
    is_animated: bool,
    rig: Rig,
    /// `None` for a node that has not been visited.
    joint_by_node: Vec<Option<usize>>,
    skinned_objects: Vec<SkinnedObject>,
    deformed_vertex_count: usize,
}

impl<'a> SceneBuilder<'a> {
    /// Visits the nodes in pre-order, without recursion, since a hierarchy can be arbitrarily deep.
    fn traverse_nodes(&mut self) -> Result<(), GltfError> {
        let mut stack = Vec::new();
        for index in list_root_nodes(self.document)?.into_iter().rev() {
            let model_from_parent = self.rig.scene_from_model;
            stack.push(PendingNode {
                index,
                parent_joint: None,
                model_from_parent,
                is_parent_visible: true,
            });
        }
        while let Some(pending) = stack.pop() {
            let visited = self.visit_node(&pending)?;
            for &index in visited.node.children.iter().flatten().rev() {
                stack.push(PendingNode {
                    index,
                    parent_joint: Some(visited.joint),
                    model_from_parent: visited.model_from_node,
                    is_parent_visible: visited.is_visible,
                });
            }
        }
        Ok(())
    }

    fn visit_node(&mut self, pending: &PendingNode) -> Result<VisitedNode<'a>, GltfError> {
        let document = self.document;
        let node = document.get(pending.index, "node")?;
        let node_index = pending.index.value();
        if self.joint_by_node[node_index].is_some() {
            return Err(GltfError::InvalidHierarchy { index: node_index });
        }
        let joint_index = self.rig.joints.len();
        self.joint_by_node[node_index] = Some(joint_index);
        let mesh = node.mesh.map(|index| document.get(index, "mesh")).transpose()?;

        let joint = self.precise_transforms.create_joint(pending.index, node);
        let model_from_node = pending.model_from_parent * joint.local_transform;
        if self.is_animated {
            let mesh_weights = mesh.and_then(|mesh| mesh.weights.as_ref());
            let morph_weights = node.weights.as_ref().or(mesh_weights).cloned().unwrap_or_default();
            self.rig.joints.push(Joint { parent: pending.parent_joint, morph_weights, ..joint });
        }
        if node.camera.is_some() {
            self.model.cameras.push(model_from_node);
        }
        let is_visible = pending.is_parent_visible && !is_hidden(node);
        let visited = VisitedNode { node, joint: joint_index, model_from_node, is_visible };
        if !is_visible {
            return Ok(visited);
        }

        self.model.lights.extend(read_node_light(&document.root, node, model_from_node));
        if let Some(mesh_index) = node.mesh {
            let mesh_name = mesh.and_then(|mesh| mesh.name.as_deref());
            let name = node.name.as_deref().or(mesh_name).unwrap_or_default();
            self.add_objects(&visited, &self.primitives_by_mesh[mesh_index.value()], name)?;
        }
        Ok(visited)
    }

    /// Adds one part called `name` for each instance of a node, with one object for each primitive.
    fn add_objects(
        &mut self,
        visited: &VisitedNode,
        primitives: &[AddedPrimitive],
        name: &str,
    ) -> Result<(), GltfError> {
        let instances = Instances::read(self.document, visited.node)?;
        self.reserve_objects(instances.count, primitives)?;
        let first_object = self.model.objects.len();
        self.model.parts.push_parts(first_object, instances.count, primitives.len(), name);
        for instance in 0..instances.count {
            let node_from_instance = instances.compute_transform(instance);
            let transform = visited.model_from_node * node_from_instance;
            for primitive in primitives {
                if self.is_animated {
                    self.animate_next_object(visited, primitive, node_from_instance);
                }
                self.model.objects.push(Object { mesh: primitive.mesh_index, transform });
            }
        }
        Ok(())
    }

    /// Checks the limits, and then allocates memory for `instance_count` instances of `primitives`.
    fn reserve_objects(
        &mut self,
        instance_count: usize,
        primitives: &[AddedPrimitive],
    ) -> Result<(), GltfError> {
        let object_count = instance_count * primitives.len();
        if self.model.objects.len() + object_count > MAX_OBJECTS {
            return Err(GltfError::TooManyObjects);
        }
        // The list of objects doubles its capacity when it is full.
        reserve_memory("the objects", 2 * object_count * size_of::<Object>());
        let deformers = primitives.iter().filter_map(|primitive| primitive.deformer.as_ref());
        let vertices_per_instance: usize =
            deformers.map(|deformer| deformer.rest_vertices.len()).sum();
        self.deformed_vertex_count += instance_count * vertices_per_instance;
        if self.deformed_vertex_count > MAX_DEFORMED_VERTEX_COUNT {
            let max_count = MAX_DEFORMED_VERTEX_COUNT;
            return Err(GltfError::TooManyDeformedVertices { max_count });
        }
        self.model.objects.reserve(object_count);
        Ok(())
    }

    /// Attaches the object that is about to be added to the joint of `visited`.
    fn animate_next_object(
        &mut self,
        visited: &VisitedNode,
        primitive: &AddedPrimitive,
        node_from_instance: DAffine3,
    ) {
        if let Some(skin) = visited.node.skin
            && let Some(deformer) = &primitive.deformer
            && !deformer.influence_sets.is_empty()
        {
            let animated_object = self.rig.animated_objects.len();
            self.skinned_objects.push(SkinnedObject { animated_object, skin });
        }
        self.rig.animated_objects.push(AnimatedObject {
            object: self.model.objects.len(),
            joint: visited.joint,
            offset: node_from_instance,
            deformer: primitive.deformer.clone(),
            skin: None,
        });
    }

    /// Converts each used skin once, and shares it among its objects.
    fn assign_skins(&mut self) -> Result<(), GltfError> {
        let mut skin_by_index = BTreeMap::new();
        for object in &self.skinned_objects {
            let skin = match skin_by_index.entry(object.skin.value()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(convert_skin(self.document, object.skin, &self.joint_by_node)?)
                }
            };
            self.rig.animated_objects[object.animated_object].skin = skin.clone();
        }
        Ok(())
    }

    /// An invalid animation adds a warning, since the model can still be displayed.
    fn add_animations(&mut self) {
        for (index, animation) in self.document.root.animations.iter().enumerate() {
            match convert_animation(self.document, index, animation, &self.joint_by_node) {
                Ok(clip) => self.rig.clips.push(clip),
                Err(error) => self.model.warnings.push(format!("an animation is skipped: {error}")),
            }
        }
    }
}
