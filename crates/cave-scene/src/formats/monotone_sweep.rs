//! Triangulates contours that do not cross, in O(n log n) time, with Hertel and Mehlhorn's sweep.
//!
//! The sweep visits points in order of X, then Y. Each interior interval of the sweep line is a
//! span. Its frontier is the boundary of what has been triangulated: a linked list of points from
//! its lower edge to its upper edge, so that spans split and merge in constant time.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use glam::I64Vec2;

/// An edge whose `start` precedes its `end` in sweep order.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Edge {
    start: I64Vec2,
    end: I64Vec2,
    is_interior_above: bool,
}

/// Orders the edges that one sweep line crosses from bottom to top.
impl Ord for Edge {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.start.to_array() < other.start.to_array() {
            return other.cmp(self).reverse();
        }
        let get_side = |point| (other.end - other.start).perp_dot(point - other.start).cmp(&0);
        get_side(self.start).then(get_side(self.end))
    }
}

impl PartialOrd for Edge {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Indices into [`FrontierNode::neighbors`] and [`Span::ends`].
const BELOW: usize = 0;
const ABOVE: usize = 1;

#[derive(Clone, Copy)]
struct FrontierNode {
    point: I64Vec2,
    neighbors: [Option<usize>; 2],
}

/// The frontier of a span, as indices into [`Frontiers::nodes`].
#[derive(Clone, Copy)]
struct Span {
    ends: [usize; 2],
    /// The node that the sweep visited last. It is visible from the whole span.
    latest: usize,
}

#[derive(Default)]
struct Frontiers {
    nodes: Vec<FrontierNode>,
    triangles: Vec<[I64Vec2; 3]>,
}

impl Frontiers {
    fn add_node(&mut self, point: I64Vec2) -> usize {
        self.nodes.push(FrontierNode { point, neighbors: [None; 2] });
        self.nodes.len() - 1
    }

    /// Makes `neighbor` the next node on `side` of `node`.
    fn link_nodes(&mut self, node: usize, side: usize, neighbor: usize) {
        self.nodes[node].neighbors[side] = Some(neighbor);
        self.nodes[neighbor].neighbors[1 - side] = Some(node);
    }

    /// Appends `point` on `side` of `span`, and adds a triangle for each segment visible from it.
    fn extend_span(&mut self, span: &mut Span, side: usize, point: I64Vec2) {
        let mut end = span.ends[side];
        while let Some(next) = self.nodes[end].neighbors[1 - side] {
            let segment = if side == ABOVE { [end, next] } else { [next, end] };
            let [upper, lower] = segment.map(|node| self.nodes[node].point);
            if (upper - point).perp_dot(lower - point) <= 0 {
                break;
            }
            self.triangles.push([point, upper, lower]);
            end = next;
        }
        span.latest = self.add_node(point);
        span.ends[side] = span.latest;
        self.link_nodes(end, side, span.latest);
    }

    /// Cuts `span` at its latest node. `span` keeps the lower part, and the upper part is returned.
    fn split_span(&mut self, span: &mut Span) -> Span {
        let original = self.nodes[span.latest];
        let copy = self.add_node(original.point);
        let mut upper_span = Span { ends: [copy; 2], latest: copy };
        if let Some(neighbor) = original.neighbors[ABOVE] {
            self.link_nodes(copy, ABOVE, neighbor);
            upper_span.ends[ABOVE] = span.ends[ABOVE];
        }
        span.ends[ABOVE] = span.latest;
        upper_span
    }

    /// Appends `upper_span` to `span`. Both have just been extended to the same point.
    fn merge_spans(&mut self, span: &mut Span, upper_span: Span) {
        if let Some(neighbor) = self.nodes[upper_span.latest].neighbors[ABOVE] {
            self.link_nodes(span.latest, ABOVE, neighbor);
            span.ends[ABOVE] = upper_span.ends[ABOVE];
        }
    }
}

#[derive(Default)]
struct Sweep {
    spans_by_lower_edge: BTreeMap<Edge, Span>,
    frontiers: Frontiers,
}

impl Sweep {
    /// `ending` and `starting` are the edges at `point`, each sorted from bottom to top.
    fn visit_point(&mut self, point: I64Vec2, ending: &[Edge], starting: &[Edge]) -> Option<()> {
        let Self { spans_by_lower_edge, frontiers } = self;
        let mut upper_span = None;
        for edge in ending {
            upper_span = None;
            if edge.is_interior_above {
                let span = upper_span.insert(spans_by_lower_edge.remove(edge)?);
                frontiers.extend_span(span, BELOW, point);
            }
        }
        if !ending.first().or(starting.first())?.is_interior_above {
            let probe = Edge { start: point, end: point, is_interior_above: true };
            let (_, lower_span) = spans_by_lower_edge.range_mut(..probe).next_back()?;
            if ending.is_empty() {
                let span = upper_span.insert(frontiers.split_span(lower_span));
                frontiers.extend_span(span, BELOW, point);
            }
            frontiers.extend_span(lower_span, ABOVE, point);
            if starting.is_empty() {
                frontiers.merge_spans(lower_span, upper_span?);
            }
        }
        for &edge in starting.iter().rev().filter(|edge| edge.is_interior_above) {
            let span = upper_span.take().unwrap_or_else(|| {
                let node = frontiers.add_node(point);
                Span { ends: [node; 2], latest: node }
            });
            spans_by_lower_edge.insert(edge, span);
        }
        Some(())
    }
}

/// Returns counter-clockwise triangles that cover the area to the left of `contours`, if those
/// meet only at their points. Otherwise it returns `None` or arbitrary triangles.
pub(super) fn triangulate_contours(contours: &[Vec<I64Vec2>]) -> Option<Vec<[I64Vec2; 3]>> {
    let mut events = Vec::new();
    for contour in contours {
        for [tail, head] in list_edges(contour) {
            let is_interior_above = tail.to_array() < head.to_array();
            let (start, end) = if is_interior_above { (tail, head) } else { (head, tail) };
            events
                .extend([start, end].map(|point| (point, Edge { start, end, is_interior_above })));
        }
    }
    events.sort_unstable_by_key(|(point, _)| point.to_array());
    let mut sweep = Sweep::default();
    for group in events.chunk_by(|first, second| first.0 == second.0) {
        let point = group[0].0;
        let (mut ending, mut starting): (Vec<Edge>, Vec<Edge>) =
            group.iter().map(|&(_, edge)| edge).partition(|edge| edge.end == point);
        ending.sort_unstable();
        starting.sort_unstable();
        sweep.visit_point(point, &ending, &starting)?;
    }
    Some(sweep.frontiers.triangles)
}

/// Returns the start and the end of each edge of the closed `contour`.
pub(super) fn list_edges(contour: &[I64Vec2]) -> impl Iterator<Item = [I64Vec2; 2]> {
    contour.iter().zip(contour.iter().cycle().skip(1)).map(|(&start, &end)| [start, end])
}
