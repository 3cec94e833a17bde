//! The embedded processor: its registers, its own address map, and what firmware shares with the host.

use crate::network::Node;

/// The size of the processor's RAM, which starts at its address 0. So does its program.
pub const CPU_RAM_BYTES: u64 = 32 << 10;
/// Firmware that has not written `ALIVE` for this long has stalled.
pub const STALL_US: u64 = 128;
/// The page-table lines that the processor's fetch buffer holds.
pub const FETCH_SLOTS: u64 = 16;
/// The reports about links that firmware keeps. If it has this many, it routes around none of them.
pub const MAX_LINK_REPORTS: usize = 192;
/// It keeps only this many about hosts.
pub const MAX_HOST_REPORTS: usize = 64;
/// The size of the ring in which firmware keeps its log.
pub const LOG_BYTES: u64 = 1024;

crate::codes! {
    /// Who turns a key and a virtual address into a bus address.
    mod translation {
        /// The hardware checks the region, and its walker refills the TLB.
        WALKER = 0,
        /// The hardware checks the region, and firmware refills the TLB.
        FIRMWARE_REFILL = 1,
        /// Firmware checks the region and finds the page, for every packet.
        FIRMWARE = 2,
    }
}

crate::codes! {
    /// The processor's addresses outside its RAM. All are for 32-bit accesses.
    mod local {
        /// Plus an offset in BAR0: half of a register. Write a register's lower half last.
        REGISTERS = 0xC000_0000,
        /// Microseconds since reset.
        TIME_US = 0x8000_0000,
        /// Write: the timer interrupt is pending once `TIME_US` has passed this, modulo 2^32.
        ALARM_US = 0x8000_0004,
        /// `Pending`. The external interrupt is pending while any bit but `alarm` is set.
        PENDING = 0x8000_0008,
        /// `LinkSummary`. Writing clears `Pending.links`, and the bits of `ended` that are set in the value.
        LINKS = 0x8000_000C,
        /// Write: firmware is running.
        ALIVE = 0x8000_0010,
        /// Write: a bit for each class that may not start a packet. Time-outs stand still meanwhile.
        HOLD = 0x8000_0014,
        /// Write: the lower half of the address that `FETCH`, `VERDICT` or `ENTRY` takes.
        LOW = 0x8000_0018,
        /// Write: its upper half.
        HIGH = 0x8000_001C,
        /// Write: reads 64 bytes at that bus address into this slot, which must not be busy. Read: a bit for
        /// each slot that is busy.
        FETCH = 0x8000_0020,
        /// Plus 64 times a translator, 0 for sending and 1 for receiving, plus a `question` code.
        QUESTIONS = 0x8000_0100,
        /// Plus 64 times a slot: its bytes. A failed read leaves zeros.
        SLOTS = 0x8000_0400,
    }
}

crate::codes! {
    /// The words with which a translator asks firmware, by byte offset.
    mod question {
        /// `Question`. Writing clears its `flushed`.
        KIND = 0x00,
        /// For a refill: the number of the page-table line.
        LINE = 0x04,
        /// For a packet: its key.
        KEY = 0x08,
        /// Its virtual address: the lower half.
        ADDRESS_LOW = 0x0C,
        /// The upper half.
        ADDRESS_HIGH = 0x10,
        /// The bytes from there that must lie in the region.
        EXTENT = 0x14,
        /// The key of the region in that place of the table, or 0 if there is none.
        REGION_KEY = 0x18,
        /// Its first virtual address: the lower half.
        BASE_LOW = 0x1C,
        /// The upper half.
        BASE_HIGH = 0x20,
        /// The address just past it: the lower half.
        END_LOW = 0x24,
        /// The upper half.
        END_HIGH = 0x28,
        /// The lower half of its `RegionPages`.
        PAGES = 0x2C,
        /// Its owner.
        OWNER = 0x30,
        /// Write: answers a packet with this `LOCAL_` status, and the bus address in `LOW` and `HIGH`.
        VERDICT = 0x38,
        /// Write: the upper half of a refill's next `PageEntry`; `LOW` has the other. A refill takes eight.
        ENTRY = 0x3C,
    }
}

crate::codes! {
    /// Words of the processor's RAM that the host and Toroid's firmware share, by byte address.
    mod shared {
        /// The host changes it at least once in every `HOST_PERIOD_US`.
        HOST_BEAT = 0x7700,
        /// Zero if the host promises nothing.
        HOST_PERIOD_US = 0x7704,
        /// Odd while reports are gathered and routes change.
        SEQUENCE = 0x7708,
        /// How many there are.
        REPORT_COUNT = 0x770C,
        /// The bytes written to the log so far.
        LOG_POSITION = 0x7710,
        /// A `Report` in each word: all that is wrong in the part of the torus that this card can reach.
        REPORTS = 0x7800,
        /// A ring of 1,024 bytes of text.
        LOG = 0x7C00,
    }
}

crate::codes! {
    /// The kinds of message between the firmware of neighbours.
    mod report {
        /// `node` has no working link on `port`.
        LINK_DOWN = 0,
        /// The cable on that port leads to the wrong node or port.
        MISWIRED = 1,
        /// The firmware at its far end does not answer.
        SILENT = 2,
        /// The host of `node` was reset, or has missed its beat.
        HOST_DOWN = 3,
        /// Not a fault: the other 21 bits are the number of a fault update that the sender has joined.
        ROUND = 4,
        /// Not a fault: they say how far it has come in that fault update.
        LEVEL = 5,
    }
}

/// Hands the layouts of the processor to a macro that declares structs, as [`layout`](crate::layout) describes.
#[macro_export]
macro_rules! cpu_layouts {
    ($($make:tt)*) => { $($make)*! {
        /// What the processor is doing.
        struct CpuState {
            /// The address of its current instruction.
            pc: 32,
            /// Firmware has not shown life for 128 µs, or is halted. The hardware then translates by itself,
            /// and holds no packet back.
            stalled: 1,
        }

        /// Tells firmware that `NODE`, `CORNER` and the routing tables are set.
        struct Placement {
            /// They are.
            placed: 1,
            /// A bit for each port that the tables use.
            routed_ports: 6,
        }

        /// What waits for firmware.
        struct Pending {
            /// A bit for each translator that has a question.
            questions: 2,
            /// `LinkSummary` or `PLACEMENT` has changed, but for `idle`.
            links: 1,
            /// The time of `ALARM_US` has passed.
            alarm: 1,
        }

        /// A bit for each port, in each field.
        struct LinkSummary {
            /// Its session is open.
            open: 6,
            /// A session has ended since this bit was cleared.
            ended: 6,
            /// A message waits to be taken.
            mail: 6,
            /// The neighbour has not taken the last message.
            sending: 6,
            /// As in `LinkState`.
            idle: 6,
        }

        /// What a translator wants.
        struct Question {
            /// The owner of the packet's queue.
            owner: 8,
            /// The `right` bits that its region must have.
            needs: 3,
            /// It needs no bus address.
            check_only: 1,
            /// The pages after it will be needed too.
            look_ahead: 1,
            /// This is about a line of the TLB, not about a packet.
            refill: 1,
            /// A region has been written, so copies of the page table are stale.
            flushed: 1,
        }

        /// A fault, and a message between neighbours.
        struct Report {
            /// The node that has found it.
            node: Node,
            /// Its port.
            port: 3,
            /// A `report` code.
            kind: 3,
        }
    }};
}
cpu_layouts!(crate::layouts);

crate::registers! {
    /// The embedded processor.
    mod processor [base 0x2000, size 0x100, count 1] {
        /// Holds it in reset.
        0x00 HALT: Setting(1),
        /// The live state.
        0x08 STATE: Status(CpuState),
        /// Times that firmware has shown life.
        0x10 HEARTBEATS: Counter(32),
        /// A `translation` code. It can be changed at any time.
        0x18 TRANSLATION: Setting(2),
        /// Written by the host. Halt the processor while the node's place changes.
        0x20 PLACEMENT: Setting(Placement),
        /// Written by firmware: the last fault update that it has joined. Once that is not 0, the
        /// routing tables and `EPOCH` are firmware's.
        0x28 ROUND: Setting(21),
        /// Accesses that the translators have answered.
        0x30 TRANSLATIONS: Counter(48),
        /// Core cycles from their questions to their answers.
        0x38 TRANSLATION_CYCLES: Counter(48),
    }
}
