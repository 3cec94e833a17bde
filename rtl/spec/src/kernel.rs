//! The registers and packets of the ports for user logic on the FPGA.

use crate::network::{Node, Route};

/// The most kernel channels that a card can be built with.
pub const MAX_KERNEL_CHANNELS: usize = 4;
/// The 64-bit words that the host hands to the kernel.
pub const KERNEL_ARGUMENTS: usize = 8;

/// Hands this module's layouts to a macro that declares structs, as [`layout`](crate::layout) describes.
#[macro_export]
macro_rules! kernel_layouts {
    ($($make:tt)*) => { $($make)*! {
        /// Joins a kernel's channel to one of another node, or of the same.
        struct Connection {
            /// The other end's node.
            node: Node,
            /// Its channel.
            channel: 2,
            /// The same at both ends. Packets with another are dropped.
            key: 24,
            /// Set it, or change the rest, only while the channel is idle. It is cleared while `HOST_ENABLE` is 0.
            open: 1,
        }

        /// The kernel's channels, with a bit for each in the last two fields.
        struct ChannelStates {
            /// How many the card has. With none, it has no kernel ports.
            count: 4,
            /// It is closed and empty.
            idle: 4,
            /// Data was lost, or the other end has gone.
            failed: 4,
        }

        /// The header of a packet between kernels. Each payload flit is one beat.
        struct ChannelHead {
            /// What the switches read.
            route: Route,
            /// The receiver's channel.
            channel: 2,
            /// The connection's key.
            key: 24,
            /// The beats that the sender has sent before this packet.
            sequence: 16,
            /// The beats that the sender has had room for since it opened.
            limit: 16,
            /// The final beat has `tlast`.
            last: 1,
            /// The sender has heard nothing yet, and asks for a packet.
            greets: 1,
            /// The sender's end has failed.
            failed: 1,
        }
    }};
}
kernel_layouts!(crate::layouts);

crate::registers! {
    /// The kernel ports. On a card without them, all read as zero.
    mod kernel_ports [base 0x3100, size 0x100, count 1] {
        /// Channel 0's connection.
        0x00 CONNECTION_0: Setting(Connection),
        /// Channel 1's.
        0x08 CONNECTION_1: Setting(Connection),
        /// Channel 2's.
        0x10 CONNECTION_2: Setting(Connection),
        /// Channel 3's.
        0x18 CONNECTION_3: Setting(Connection),
        /// Bits 63:0 of the port `arguments`.
        0x20 ARGUMENT_0: Setting(64),
        /// Bits 127:64.
        0x28 ARGUMENT_1: Setting(64),
        /// Bits 191:128.
        0x30 ARGUMENT_2: Setting(64),
        /// Bits 255:192.
        0x38 ARGUMENT_3: Setting(64),
        /// Bits 319:256.
        0x40 ARGUMENT_4: Setting(64),
        /// Bits 383:320.
        0x48 ARGUMENT_5: Setting(64),
        /// Bits 447:384.
        0x50 ARGUMENT_6: Setting(64),
        /// Bits 511:448.
        0x58 ARGUMENT_7: Setting(64),
        /// The kernel reaches only this owner's regions.
        0x60 OWNER: Setting(8),
        /// The port `run`. It is cleared while `HOST_ENABLE` is 0.
        0x68 RUN: Setting(1),
        /// The port `result`.
        0x70 RESULT: Status(64),
        /// The live state of the channels.
        0x78 CHANNEL_STATES: Status(ChannelStates),
    }
}
