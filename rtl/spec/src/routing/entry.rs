//! What a table entry means to a switch.

use core::fmt;

use crate::network::{LINK_NAMES, Node};

crate::codes! {
    /// Where a hop leads. 0 to 5 are the links x+, x-, y+, y-, z+ and z-.
    mod hop_port {
        /// The packet has reached its coordinate, and the next dimension's table decides.
        HERE = 6,
        /// There is no route: the packet is ejected as undeliverable.
        NONE = 7,
    }
}

/// Hands the layouts of the routing tables to a macro that declares structs, as [`layout`](crate::layout) describes.
#[macro_export]
macro_rules! routing_layouts {
    ($($make:tt)*) => { $($make)*! {
        /// The next step of a packet.
        struct Hop {
            /// A link, or a `hop_port` code.
            port: 3,
            /// The channel, within its class, of a packet that is injected or turns here.
            first_channel: 1,
            /// A packet that goes straight on moves to channel 1. Otherwise it keeps its channel.
            promote: 1,
        }

        /// The routes to one coordinate of one dimension.
        struct TableEntry {
            /// For packets whose tie bit is 0.
            tie0: Hop,
            /// For packets whose tie bit is 1.
            tie1: Hop,
        }

        /// Sets one entry of a switch's routing tables.
        struct TableSetting {
            /// The new entry.
            entry: TableEntry,
            /// The destination's coordinate.
            coordinate: 6,
            /// 0 for x, 1 for y, 2 for z.
            dimension: 2,
        }
    }};
}
routing_layouts!(crate::layouts);

/// One of the two virtual channels that a class has on the link that leaves `node` by `port`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// The sending end.
    pub node: Node,
    /// 0 to 5 for x+, x-, y+, y-, z+ and z-.
    pub port: usize,
    /// 0 before the dateline, 1 after it.
    pub number: usize,
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "channel {} of {}:{}", self.number, self.node, LINK_NAMES[self.port])
    }
}

/// Whether the crossbar lets a packet that left the last node by port `from`, on channel `number`,
/// leave this one by port `to`: straight on, into a later dimension, or back from a detour.
pub fn turn_exists(from: usize, number: usize, to: usize) -> bool {
    from == to || from / 2 < to / 2 || (from / 2 > to / 2 && from.is_multiple_of(2) && number == 0)
}

impl Hop {
    /// A hop that needs no channel, or a detour.
    pub(super) fn plain(port: u64) -> Self {
        Self { port, first_channel: false, promote: false }
    }

    /// The channel on which a packet leaves `node`, if it came by `arrival` or else was injected.
    #[cfg(feature = "std")]
    pub(super) fn channel(self, node: Node, arrival: Option<Channel>) -> Option<Channel> {
        let port = self.port as usize;
        let number = match arrival {
            Some(from) if from.port == port => from.number | usize::from(self.promote),
            _ => usize::from(self.first_channel),
        };
        (port < LINK_NAMES.len()).then_some(Channel { node, port, number })
    }
}

impl TableEntry {
    /// The hop for a packet with this tie bit.
    pub fn hop(self, tie: bool) -> Hop {
        if tie { self.tie1 } else { self.tie0 }
    }
}
