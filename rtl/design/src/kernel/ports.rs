//! What joins the card and a kernel. All is on the core's clock, and no output of the card depends on an input
//! in the same cycle.

use crate::formats::*;
use crate::prim::*;

/// Declares an interface twice: as the card sees it, and as a kernel does.
macro_rules! both_sides {
    ($(#[doc = $doc:literal])* $card:ident = $card_name:literal, $user:ident = $user_name:literal {
        to_card { $($input:ident: $input_type:ty,)* }
        from_card { $($output:ident: $output_type:ty,)* }
    }) => {
        $(#[doc = $doc])*
        #[derive(LogicInterface, Default)]
        #[join = $user_name]
        pub struct $card {
            $(pub $input: Signal<In, $input_type>,)*
            $(pub $output: Signal<Out, $output_type>,)*
        }

        $(#[doc = $doc])*
        ///
        /// This is the kernel's side.
        #[derive(LogicInterface, Default)]
        #[join = $card_name]
        pub struct $user {
            $(pub $input: Signal<Out, $input_type>,)*
            $(pub $output: Signal<In, $output_type>,)*
        }
    };
}

both_sides! {
    /// An AXI4-Stream each way, to and from one channel of one node.
    ChannelPorts = "ChannelPorts", ChannelUser = "ChannelUser" {
        to_card {
            send_tvalid: Bit,
            send_tdata: Word,
            send_tlast: Bit,
            receive_tready: Bit,
        }
        from_card {
            send_tready: Bit,
            receive_tvalid: Bit,
            receive_tdata: Word,
            receive_tlast: Bit,
            failed: Bit,
        }
    }
}

both_sides! {
    /// The host's words, and descriptors and data for reads and writes of registered memory.
    KernelPorts = "KernelPorts", KernelUser = "KernelUser" {
        to_card {
            result: Bits<64>,
            read_valid: Bit,
            read_key: Bits<24>,
            read_address: Bits<48>,
            read_len_bytes: Bits<32>,
            read_tready: Bit,
            write_valid: Bit,
            write_key: Bits<24>,
            write_address: Bits<48>,
            write_len_bytes: Bits<32>,
            write_tvalid: Bit,
            write_tdata: Word,
        }
        from_card {
            run: Bit,
            arguments: Bits<512>,
            read_ready: Bit,
            read_tvalid: Bit,
            read_tdata: Word,
            read_tlast: Bit,
            read_tuser: Bits<8>,
            write_ready: Bit,
            write_tready: Bit,
            write_done: Bit,
            write_status: Bits<8>,
        }
    }
}
