//! What a translator is told by the registers, and what it exchanges with the embedded processor.

use super::*;

/// The translators that firmware can help, by their place in an array: the transmit engine's and the receive engine's.
pub const TX: usize = 0;
pub const RX: usize = 1;
pub const HELPED_TRANSLATORS: usize = 2;

bundle! {
    /// The region table and the page table, as the registers set them.
    pub struct TranslatorControl {
        /// While it is low every access fails, and afterwards no earlier region is valid.
        pub enabled: Bit,
        /// The page table's bus address, divided by 4,096.
        pub table_frame: Bits<52>,
        /// For one cycle: store the region below, and empty the TLB.
        pub write: Bit,
        pub key: Key,
        pub base: Bits<48>,
        pub end: Bits<48>,
        pub pages: RegionPages,
    }

    /// As the `question` words describe it.
    pub struct FirmwareQuery {
        pub valid: Bit,
        pub question: Question,
        pub line: Bits<21>,
        pub key: Bits<24>,
        pub address: Bits<48>,
        pub extent: Bits<32>,
        pub region_key: Bits<24>,
        pub base: Bits<48>,
        pub end: Bits<48>,
        pub pages: RegionPages,
        /// For the counters: an access is taken in this cycle; one is waiting for its answer.
        pub starts: Bit,
        pub working: Bit,
    }

    /// The part that firmware plays in translation.
    pub struct FirmwareRole {
        pub refills: Bit,
        pub translates: Bit,
        /// Open questions will not be answered.
        pub stalled: Bit,
    }

    /// The flags last one cycle.
    pub struct FirmwareAnswer {
        pub verdict: Bit,
        pub entry: Bit,
        pub sees_flush: Bit,
        pub status: Bits<8>,
        /// A bus address, or a page-table entry.
        pub address: Bits<64>,
    }

    /// All that a translator hears from the processor.
    pub struct FirmwareHelp {
        pub role: FirmwareRole,
        pub answer: FirmwareAnswer,
    }
}
