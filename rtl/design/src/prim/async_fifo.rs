//! A queue between two clock domains, with Gray-coded pointers.
//!
//! A reset of either side empties it. The side that was reset stops and asks the other to stop too; only
//! then do both clear their pointers. So neither sees a pointer jump, and no beat is invented or repeated,
//! even if one clock is stopped for a while.

use super::*;

/// Enough bits for the pointers of the deepest queue, which count two laps.
const POINTER_BITS: usize = 8;
type Pointer = Bits<POINTER_BITS>;

bundle! {
    /// What each side tells the other. Every bit comes from a register.
    struct Tidings {
        gray: Pointer,
        asks_flush: Bit,
        has_stopped: Bit,
    }
}

/// One side's pointer and its half of the flush handshake.
#[derive(LogicBlock, Default)]
struct AsyncFifoSide {
    clock: Signal<In, Domain>,
    moved: Signal<In, Bit>,
    far: Signal<In, Tidings>,
    near: Signal<Out, Tidings>,
    address: Signal<Out, Pointer>,
    /// The bits in which the two Gray pointers differ.
    difference: Signal<Out, Pointer>,
    stopped: Signal<Out, Bit>,
    seen: Synchroniser<Tidings>,
    binary: Flop<Pointer>,
    told: Flop<Tidings>,
    was_reset: Reg<Bit>,
    following: Signal<Local, Pointer>,
    tag: Tag<Self>,
    _laps_mask: u64,
}

impl AsyncFifoSide {
    fn new(depth: usize) -> Self {
        assert!(depth < 1 << POINTER_BITS, "an asynchronous FIFO of {depth} beats");
        let laps_mask = 2 * depth as u64 - 1;
        Self {
            binary: Flop::zeroed(),
            told: Flop::zeroed(),
            was_reset: Reg::new(true),
            tag: Tag::with(&[("_laps_mask", laps_mask)]).variant(format!("x{depth}")),
            _laps_mask: laps_mask,
            ..Self::default()
        }
    }
}

impl Logic for AsyncFifoSide {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, binary, told, was_reset);
        clock!(self, clock, seen);
        self.seen.d.next = self.far.val();
        self.near.next = self.told.q.val();
        self.address.next = self.binary.q.val();
        self.difference.next = (self.told.q.val().gray ^ self.seen.q.val().gray) & self._laps_mask;

        // Four phases: ask, see the other side stop, withdraw, see it go on.
        self.told.d.next.has_stopped = self.seen.q.val().asks_flush;
        if !self.seen.q.val().has_stopped {
            self.told.d.next.asks_flush = self.told.q.val().asks_flush || self.was_reset.q.val();
        } else if self.told.q.val().asks_flush && !self.clock.val().rst {
            self.told.d.next.asks_flush = false;
            self.was_reset.d.next = false;
        }
        self.stopped.next = self.was_reset.q.val()
            || self.seen.q.val().asks_flush
            || self.seen.q.val().has_stopped
            || self.told.q.val().has_stopped;

        self.following.next = (self.binary.q.val() + 1) & self._laps_mask;
        if self.seen.q.val().asks_flush || self.seen.q.val().has_stopped {
            self.binary.d.next = 0.into();
            self.told.d.next.gray = 0.into();
        } else if self.moved.val() {
            self.binary.d.next = self.following.val();
            self.told.d.next.gray = self.following.val() ^ (self.following.val() >> 1);
        }
    }
}

/// Latency: one cycle of `push_clock` and two of `pop_clock`. A depth of 8 carries a beat in every cycle.
/// While it is being emptied, an offered beat is withdrawn.
#[derive(LogicBlock, Default)]
pub struct AsyncFifo<T: Synth> {
    pub push_clock: Signal<In, Domain>,
    pub push: RevocableSink<T>,
    /// High for at least a cycle whenever the queue is emptied.
    pub push_flushing: Signal<Out, Bit>,
    pub pop_clock: Signal<In, Domain>,
    pub pop: RevocableSource<T>,
    pub pop_flushing: Signal<Out, Bit>,
    writer: AsyncFifoSide,
    reader: AsyncFifoSide,
    crossing_ram: LutRam<T, POINTER_BITS>,
    tag: Tag<Self>,
    /// Gray pointers a lap apart differ in their two top bits.
    _one_lap: u64,
}

impl<T: Synth> AsyncFifo<T> {
    /// `depth` is a power of two from 2 to 128.
    pub fn new(depth: usize) -> Self {
        let one_lap = (depth + depth / 2) as u64;
        Self {
            writer: AsyncFifoSide::new(depth),
            reader: AsyncFifoSide::new(depth),
            crossing_ram: LutRam::new(depth),
            tag: Tag::with(&[("_one_lap", one_lap)]).variant(format!("x{depth}")),
            _one_lap: one_lap,
            ..Self::default()
        }
    }
}

impl<T: Synth> Logic for AsyncFifo<T> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, push_clock, writer, crossing_ram);
        clock!(self, pop_clock, reader);
        self.writer.far.next = self.reader.near.val();
        self.reader.far.next = self.writer.near.val();

        self.push_flushing.next = self.writer.stopped.val();
        self.push.ready.next = !self.writer.stopped.val() && self.writer.difference.val() != self._one_lap;
        self.writer.moved.next = self.push.valid.val() && self.push.ready.val();
        self.crossing_ram.write.next = self.push.valid.val() && self.push.ready.val();
        self.crossing_ram.write_address.next = self.writer.address.val();
        self.crossing_ram.write_data.next = self.push.beat.val();

        self.pop_flushing.next = self.reader.stopped.val();
        self.pop.valid.next = !self.reader.stopped.val() && self.reader.difference.val().any();
        self.reader.moved.next = self.pop.valid.val() && self.pop.ready.val();
        self.crossing_ram.read_address.next = self.reader.address.val();
        self.pop.beat.next = self.crossing_ram.read_data.val();
    }
}
