//! The dead nodes and links of a torus.

use std::fmt;
use std::str::FromStr;

use crate::network::{LINK_NAMES, LINKS, Node};
use crate::torus::{DIMENSION_NAMES, Torus};

/// Why a fault was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultError {
    /// This text names neither a node nor a link.
    #[error("`{0}` is not a node or link: write X,Y,Z or X,Y,Z:LINK, where LINK is x+, x-, y+, y-, z+ or z-")]
    Syntax(String),
    /// A coordinate is too large.
    #[error("node {node} is outside the {torus} torus, whose coordinates count from 0")]
    NoSuchNode {
        /// The node that was named.
        node: Node,
        /// The torus that lacks it.
        torus: Torus,
    },
    /// A ring of one node has no cables.
    #[error("the {torus} torus has no {dimension} links, because that ring has one node")]
    NoSuchLink {
        /// The name of that ring's dimension.
        dimension: &'static str,
        /// The torus that has it.
        torus: Torus,
    },
}

/// Something that is down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Down {
    /// A node with all its cables.
    Node(Node),
    /// Both directions of the cable on a port.
    Link(Node, usize),
}

impl FromStr for Down {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        let node = |text: &str| {
            let coordinates: Option<Vec<usize>> = text.split(',').map(|c| c.trim().parse().ok()).collect();
            Some(Node::at(coordinates?.try_into().ok()?))
        };
        let down = match text.split_once(':') {
            None => node(text).map(Self::Node),
            Some((at, link)) => node(at)
                .zip(LINK_NAMES.iter().position(|&name| name == link))
                .map(|(node, port)| Self::Link(node, port)),
        };
        down.ok_or_else(|| FaultError::Syntax(text.into()))
    }
}

impl fmt::Display for Down {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Node(node) => write!(f, "{node}"),
            Self::Link(node, port) => write!(f, "{node}:{}", LINK_NAMES[*port]),
        }
    }
}

/// A torus, and what is down in it.
#[derive(Clone, Debug)]
pub struct Faults {
    torus: Torus,
    dead_nodes: Vec<bool>,
    dead_links: Vec<[bool; LINKS]>,
}

impl Faults {
    /// A torus in which everything works.
    pub fn none(torus: Torus) -> Self {
        Self { torus, dead_nodes: vec![false; torus.size()], dead_links: vec![[false; LINKS]; torus.size()] }
    }

    /// Refuses a node or a link that the torus does not have.
    pub fn new(torus: Torus, down: impl IntoIterator<Item = Down>) -> Result<Self, FaultError> {
        let mut faults = Self::none(torus);
        for down in down {
            match down {
                Down::Node(node) | Down::Link(node, _) if !torus.contains(node) => {
                    return Err(FaultError::NoSuchNode { node, torus });
                }
                Down::Node(node) => faults.dead_nodes[torus.index(node)] = true,
                Down::Link(node, port) => {
                    let far = torus
                        .neighbour(node, port)
                        .ok_or(FaultError::NoSuchLink { dimension: DIMENSION_NAMES[port / 2], torus })?;
                    faults.dead_links[torus.index(node)][port] = true;
                    faults.dead_links[torus.index(far)][port ^ 1] = true;
                }
            }
        }
        Ok(faults)
    }

    /// Its shape, with the dead nodes.
    pub fn torus(&self) -> Torus {
        self.torus
    }

    /// Whether the node is part of the torus and not down.
    pub fn is_live(&self, node: Node) -> bool {
        self.torus.contains(node) && !self.dead_nodes[self.torus.index(node)]
    }

    /// In the order of [`Torus::nodes`].
    pub fn live_nodes(&self) -> impl Iterator<Item = Node> + '_ {
        self.torus.nodes().filter(|&node| self.is_live(node))
    }

    /// The neighbour on `port`, if the cable and both its ends work.
    pub fn crossing(&self, node: Node, port: usize) -> Option<Node> {
        let works = self.is_live(node) && !self.dead_links[self.torus.index(node)][port];
        self.torus.neighbour(node, port).filter(|&far| works && self.is_live(far))
    }
}
