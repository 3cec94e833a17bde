//! The shape of a torus, and how its nodes are numbered and joined.

use std::fmt;
use std::str::FromStr;

pub use crate::network::DIMENSIONS;
use crate::network::{MAX_RING, Node};

/// The dimensions' names. Dimension `d` has the ports `2 * d` (+) and `2 * d + 1` (-).
pub const DIMENSION_NAMES: [&str; DIMENSIONS] = ["x", "y", "z"];

/// Why a torus was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TorusError {
    /// This text is not three numbers joined by `x`.
    #[error("`{0}` is not a torus: write three ring sizes, as in 4x4x2")]
    Syntax(String),
    /// A ring is empty or too long.
    #[error("the {dimension} ring has {size} nodes, but a ring has 1 to {MAX_RING}")]
    RingSize {
        /// The name of its dimension.
        dimension: &'static str,
        /// The number of nodes that was asked for.
        size: usize,
    },
}

/// Three ring sizes, each from 1 to [`MAX_RING`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Torus([usize; DIMENSIONS]);

impl Torus {
    /// Refuses a ring that is empty or too long.
    pub fn new(rings: [usize; DIMENSIONS]) -> Result<Self, TorusError> {
        match rings.into_iter().zip(DIMENSION_NAMES).find(|(size, _)| !(1..=MAX_RING).contains(size)) {
            Some((size, dimension)) => Err(TorusError::RingSize { dimension, size }),
            None => Ok(Self(rings)),
        }
    }

    /// The number of nodes in the ring of each dimension.
    pub fn rings(&self) -> [usize; DIMENSIONS] {
        self.0
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.0.iter().product()
    }

    /// Whether each of the node's coordinates lies within its ring.
    pub fn contains(&self, node: Node) -> bool {
        node.coordinates().into_iter().zip(self.0).all(|(coordinate, ring)| coordinate < ring)
    }

    /// Every node, with x counting fastest.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node> + Clone + use<> {
        let torus = *self;
        (0..self.size()).map(move |index| torus.node(index))
    }

    /// The node at `index` of [`nodes`](Self::nodes).
    pub fn node(&self, index: usize) -> Node {
        let [x, y, _] = self.0;
        Node::at([index % x, index / x % y, index / (x * y)])
    }

    /// The position of `node` in [`nodes`](Self::nodes).
    pub fn index(&self, node: Node) -> usize {
        let [x, y, z] = node.coordinates();
        (z * self.0[1] + y) * self.0[0] + x
    }

    /// The node at the far end of the cable on `port`. A ring of one has no cables.
    pub fn neighbour(&self, node: Node, port: usize) -> Option<Node> {
        let ring = self.0[port / 2];
        let step = if port.is_multiple_of(2) { 1 } else { ring - 1 };
        (ring > 1).then(|| node.with(port / 2, (node.coordinates()[port / 2] + step) % ring))
    }
}

impl FromStr for Torus {
    type Err = TorusError;

    fn from_str(text: &str) -> Result<Self, TorusError> {
        let rings: Option<Vec<usize>> = text.split(['x', 'X']).map(|ring| ring.parse().ok()).collect();
        let rings = rings.and_then(|rings| rings.try_into().ok());
        Self::new(rings.ok_or_else(|| TorusError::Syntax(text.into()))?)
    }
}

impl fmt::Display for Torus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "{x}x{y}x{z}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_are_numbered_with_x_fastest() {
        let torus: Torus = "5X3x2".parse().unwrap();
        assert_eq!((torus.to_string().as_str(), torus.size()), ("5x3x2", 30));
        assert_eq!(torus.node(22), Node::at([2, 1, 1]));
        assert!(torus.nodes().enumerate().all(|(i, node)| torus.index(node) == i && torus.contains(node)));
        assert!(!torus.contains(Node::at([0, 3, 0])));
    }

    #[test]
    fn rings_wrap_and_a_ring_of_one_has_no_cables() {
        let torus = Torus::new([3, 2, 1]).unwrap();
        let found =
            [0, 1, 2, 3, 4, 5].map(|port| torus.neighbour(Node::default(), port).map(Node::coordinates));
        assert_eq!(found, [Some([1, 0, 0]), Some([2, 0, 0]), Some([0, 1, 0]), Some([0, 1, 0]), None, None]);
    }

    #[test]
    fn bad_shapes_are_refused() {
        for text in ["", "4x4", "4x4x4x4", "4x-1x4", "axbxc"] {
            assert_eq!(text.parse::<Torus>(), Err(TorusError::Syntax(text.into())));
        }
        assert_eq!("1x0x1".parse::<Torus>(), Err(TorusError::RingSize { dimension: "y", size: 0 }));
        assert_eq!("1x1x65".parse::<Torus>(), Err(TorusError::RingSize { dimension: "z", size: 65 }));
    }
}
