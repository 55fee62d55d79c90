//! Finds the connected components of a triangle mesh.

use crate::load_guard::reserve_memory;
use crate::model::Mesh;

/// A union-find structure over the vertices of a mesh, with path halving.
pub(super) struct Components {
    parents: Vec<u32>,
}

impl Components {
    /// Connects the vertices that share a triangle.
    pub fn from_triangles(mesh: &Mesh) -> Self {
        reserve_memory("the levels of detail", mesh.vertices.len() * size_of::<u32>());
        let mut components = Self { parents: (0..mesh.vertices.len() as u32).collect() };
        for &[first, second, third] in mesh.indices.as_chunks().0 {
            components.merge(first, second);
            components.merge(first, third);
        }
        components
    }

    /// Also connects the vertices that have equal positions.
    pub fn connect_equal_positions(&mut self, mesh: &Mesh) {
        reserve_memory("the levels of detail", size_of_val(&*mesh.vertices));
        let positions: Vec<_> = mesh.vertices.iter().map(|vertex| vertex.position).collect();
        for (index, first_index) in (0..).zip(meshopt::generate_position_remap_decoder(&positions))
        {
            self.merge(index, first_index);
        }
    }

    pub fn count_components(&self) -> usize {
        (0..).zip(&self.parents).filter(|&(index, &parent)| index == parent).count()
    }

    /// Returns the indices of each component's triangles, in the order of their first vertices.
    pub fn into_index_lists(mut self, mesh: &Mesh) -> Vec<Vec<u32>> {
        reserve_memory("the levels of detail", 3 * size_of_val(&*mesh.indices));
        let mut list_indices = vec![0_u32; self.parents.len()];
        let mut lists = Vec::new();
        for (index, &parent) in self.parents.iter().enumerate() {
            if index == parent as usize {
                list_indices[index] = lists.len() as u32;
                lists.push(Vec::new());
            }
        }
        for triangle in mesh.indices.chunks(3) {
            lists[list_indices[self.find_root(triangle[0]) as usize] as usize].extend(triangle);
        }
        lists
    }

    fn find_root(&mut self, mut vertex: u32) -> u32 {
        loop {
            let parent = self.parents[vertex as usize];
            if parent == vertex {
                return vertex;
            }
            let grandparent = self.parents[parent as usize];
            self.parents[vertex as usize] = grandparent;
            vertex = grandparent;
        }
    }

    fn merge(&mut self, first: u32, second: u32) {
        let first_root = self.find_root(first);
        let second_root = self.find_root(second);
        self.parents[first_root.max(second_root) as usize] = first_root.min(second_root);
    }
}
