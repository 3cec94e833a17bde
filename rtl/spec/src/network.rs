//! What switches and links know of a packet: its flits, its channel and the start of its header.

use core::fmt;

/// The width of the datapath: of a flit, and of a beat to or from the host. The constants below follow from it.
pub const FLIT_BITS: usize = 256;
/// The same in bytes.
pub const FLIT_BYTES: usize = FLIT_BITS / 8;
/// The same in PCIe's dwords of 4 bytes.
pub const FLIT_DWORDS: usize = FLIT_BITS / 32;
/// The same in words of 8 bytes.
pub const FLIT_WORDS: usize = FLIT_BITS / 64;
/// The width of a byte's offset in a beat.
pub const OFFSET_BITS: usize = FLIT_BYTES.ilog2() as usize;
/// The shift between a count of beats and one of bytes.
pub const BEAT_SHIFT: u64 = OFFSET_BITS as u64;
/// The offset of a beat's last byte.
pub const LAST_BYTE: u64 = FLIT_BYTES as u64 - 1;

/// The most payload flits that follow one header.
pub const MAX_PAYLOAD_FLITS: usize = 32;
/// The same in bytes.
pub const MAX_PAYLOAD_BYTES: usize = MAX_PAYLOAD_FLITS * FLIT_BYTES;
/// The width of a count of payload flits.
pub const FLIT_COUNT_BITS: usize = MAX_PAYLOAD_FLITS.ilog2() as usize + 1;
/// The width of a payload's length in bytes.
pub const LENGTH_BITS: usize = FLIT_COUNT_BITS + OFFSET_BITS;

/// The links' names, by port number. A cable joins port `p` to port `p ^ 1` of the neighbour.
pub const LINK_NAMES: [&str; LINKS] = ["x+", "x-", "y+", "y-", "z+", "z-"];
/// The dimensions of a torus.
pub const DIMENSIONS: usize = 3;
/// The links of a node, two in each dimension.
pub const LINKS: usize = 2 * DIMENSIONS;
/// The most nodes in one ring.
pub const MAX_RING: usize = 64;

/// The class of packets that ask for something.
pub const REQUEST: usize = 0;
/// The class of packets that answer. A response never waits for a request.
pub const RESPONSE: usize = 1;
/// The number of classes.
pub const CLASSES: usize = 2;
/// The virtual channels of one class.
pub const CLASS_CHANNELS: usize = 2;
/// Virtual channels on a link. Class `c` has channels `2 * c` and `2 * c + 1`.
pub const CHANNELS: usize = CLASSES * CLASS_CHANNELS;

crate::codes! {
    /// The engine that takes a packet at its destination. A card that lacks it drops the packet.
    mod engine {
        /// Its header is a `Head`.
        RDMA = 0,
        /// Its header is a `TreeHead`, and its class that of responses.
        COLLECTIVE = 1,
        /// Its header is a `ChannelHead`, and its class that of requests.
        KERNEL = 2,
    }
}

/// Hands this module's layouts to a macro that declares structs, as [`layout`](crate::layout) describes.
#[macro_export]
macro_rules! network_layouts {
    ($($make:tt)*) => { $($make)*! {
        /// The coordinates of a node.
        struct Node {
            /// Position in the x ring.
            x: 6,
            /// Position in the y ring.
            y: 6,
            /// Position in the z ring.
            z: 6,
        }

        /// The first 64 bits of every header.
        struct Route {
            /// Where the packet goes.
            destination: Node,
            /// Where it comes from.
            source: Node,
            /// Flits after the header, 0 to 32.
            payload_flits: ($crate::network::FLIT_COUNT_BITS),
            /// An `engine` code.
            endpoint: 2,
            /// The set of routing tables under which it was sent.
            epoch: 2,
            /// Picks between two equally short ways around a ring.
            tie: 1,
            /// Set by a switch that has no route for the packet and hands it to its own node.
            undeliverable: 1,
            /// Kept for adaptive routing; switches carry it unchanged.
            reserved: 2,
            /// On a link, how long the packet has waited, in units of 16 cycles. Zero when it is ejected.
            age: 14,
        }
    }};
}
network_layouts!(crate::layouts);

impl Node {
    /// The node with these coordinates.
    pub fn at([x, y, z]: [usize; DIMENSIONS]) -> Self {
        Self { x: x as u64, y: y as u64, z: z as u64 }
    }

    /// Its x, y and z.
    pub fn coordinates(self) -> [usize; DIMENSIONS] {
        [self.x as usize, self.y as usize, self.z as usize]
    }

    /// The node at `coordinate` of this node's ring in `dimension`.
    pub fn with(self, dimension: usize, coordinate: usize) -> Self {
        let mut coordinates = self.coordinates();
        coordinates[dimension] = coordinate;
        Self::at(coordinates)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{},{},{}", self.x, self.y, self.z)
    }
}
