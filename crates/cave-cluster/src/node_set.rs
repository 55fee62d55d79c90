//! Node indices, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

/// A node's index in the config.
pub type NodeId = usize;

/// A set of nodes, stored as one bit for each. `|` is union, `&` intersection and `-` difference.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSet(u128);

const _: () = assert!(cave_room::config::MAX_NODES <= NodeSet::CAPACITY);

impl NodeSet {
    /// The set without any node.
    pub const EMPTY: Self = Self(0);
    const CAPACITY: usize = u128::BITS as usize;

    /// Returns the set that contains only `node`.
    pub const fn single(node: NodeId) -> Self {
        Self(1 << node)
    }

    /// Returns the set of the nodes `0..node_count`.
    pub const fn all(node_count: usize) -> Self {
        Self(u128::MAX.unbounded_shr((Self::CAPACITY - node_count) as u32))
    }

    /// Returns whether `node` is in the set.
    pub const fn contains(self, node: NodeId) -> bool {
        node < Self::CAPACITY && (self.0 >> node) & 1 == 1
    }

    /// Adds `node` to the set.
    pub fn insert(&mut self, node: NodeId) {
        *self |= Self::single(node);
    }

    /// Removes `node` from the set.
    pub fn remove(&mut self, node: NodeId) {
        *self -= Self::single(node);
    }

    /// Returns the number of nodes in the set.
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Returns whether the set contains no node.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Returns the nodes in ascending order.
    pub fn iter(self) -> NodeSetIter {
        NodeSetIter { remaining: self }
    }
}

/// An iterator over a [`NodeSet`], in ascending order.
#[derive(Clone, Debug)]
pub struct NodeSetIter {
    remaining: NodeSet,
}

impl Iterator for NodeSetIter {
    type Item = NodeId;

    fn next(&mut self) -> Option<NodeId> {
        if self.remaining.is_empty() {
            return None;
        }
        let node = self.remaining.0.trailing_zeros() as NodeId;
        self.remaining.remove(node);
        Some(node)
    }
}

impl IntoIterator for NodeSet {
    type Item = NodeId;
    type IntoIter = NodeSetIter;

    fn into_iter(self) -> NodeSetIter {
        self.iter()
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::EMPTY;
        for node in nodes {
            set.insert(node);
        }
        set
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}

impl BitOr for NodeSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for NodeSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for NodeSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOrAssign for NodeSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAndAssign for NodeSet {
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl SubAssign for NodeSet {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iteration_is_ascending() {
        let set = NodeSet::from_iter([127, 0, 64, 3, 3]);
        assert_eq!(Vec::from_iter(set), [0, 3, 64, 127]);
    }

    #[test]
    fn all_contains_nodes_below_count() {
        for node_count in [0, 1, 96, 128] {
            assert_eq!(NodeSet::all(node_count), NodeSet::from_iter(0..node_count));
            assert_eq!(NodeSet::all(node_count).len(), node_count);
        }
    }

    #[test]
    fn operators_compute_union_intersection_and_difference() {
        let left = NodeSet::from_iter([1, 2]);
        let right = NodeSet::from_iter([2, 3]);
        assert_eq!(left | right, NodeSet::from_iter([1, 2, 3]));
        assert_eq!(left & right, NodeSet::single(2));
        assert_eq!(left - right, NodeSet::single(1));
    }
}
