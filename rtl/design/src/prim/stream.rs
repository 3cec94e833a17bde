//! The valid/ready stream that joins blocks, and its pipeline cut.

use toroid_emit::HandshakeRule;

use super::*;

/// The sending end of a stream. A beat moves when `valid` and `ready` are both high. Once offered, it stays
/// unchanged until then. A simulation fails if an offer is withdrawn or changed outside reset.
#[derive(LogicInterface, Default)]
pub struct Source<T: Synth> {
    pub valid: Signal<Out, Bit>,
    pub ready: Signal<In, Bit>,
    pub beat: Signal<Out, T>,
    rule: HandshakeRule,
}

impl<T: Synth> Source<T> {
    /// Joins it to a [`Sink`] or a [`RevocableSink`].
    pub fn join(&mut self, sink: &mut impl AnySink<T>) {
        let (valid, ready, beat) = sink.signals();
        self.valid.join(valid);
        self.ready.join(ready);
        self.beat.join(beat);
    }
}

/// The receiving end of a stream. It may rely on an offer staying as it is, so whatever drives it is checked too.
#[derive(LogicInterface, Default)]
#[join = "Source"]
pub struct Sink<T: Synth> {
    pub valid: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    pub beat: Signal<In, T>,
    rule: HandshakeRule,
}

/// A sender that may withdraw or change its offer in any cycle. A beat moves when `valid` and `ready` are both
/// high. It joins only a [`RevocableSink`].
#[derive(LogicInterface, Default)]
#[join = "RevocableSink"]
pub struct RevocableSource<T: Synth> {
    pub valid: Signal<Out, Bit>,
    pub ready: Signal<In, Bit>,
    pub beat: Signal<Out, T>,
}

/// A receiver that relies on nothing but the cycle in which it takes a beat, so an offer may be withdrawn or change.
#[derive(LogicInterface, Default)]
#[join = "RevocableSource"]
pub struct RevocableSink<T: Synth> {
    pub valid: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    pub beat: Signal<In, T>,
}

type SinkSignals<'a, T> = (&'a mut Signal<In, Bit>, &'a mut Signal<Out, Bit>, &'a mut Signal<In, T>);

/// Either kind of receiving end.
pub trait AnySink<T: Synth> {
    /// Its `valid`, `ready` and `beat`.
    fn signals(&mut self) -> SinkSignals<'_, T>;
}

impl<T: Synth> AnySink<T> for Sink<T> {
    fn signals(&mut self) -> SinkSignals<'_, T> {
        (&mut self.valid, &mut self.ready, &mut self.beat)
    }
}

impl<T: Synth> AnySink<T> for RevocableSink<T> {
    fn signals(&mut self) -> SinkSignals<'_, T> {
        (&mut self.valid, &mut self.ready, &mut self.beat)
    }
}

/// Registers both directions of a stream at full rate. Latency: 1 cycle.
#[derive(LogicBlock, Default)]
pub struct SkidBuffer<T: Synth> {
    pub clock: Signal<In, Domain>,
    pub push: Sink<T>,
    pub pop: Source<T>,
    front: Flop<T>,
    front_full: Reg<Bit>,
    spare: Flop<T>,
    spare_full: Reg<Bit>,
    tag: Tag<Self>,
}

impl<T: Synth> Logic for SkidBuffer<T> {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, front, front_full, spare, spare_full);
        self.push.ready.next = !self.spare_full.q.val();
        self.pop.valid.next = self.front_full.q.val();
        self.pop.beat.next = self.front.q.val();

        if !self.spare_full.q.val() {
            self.spare.d.next = self.push.beat.val();
            self.spare_full.d.next = self.push.valid.val();
        }
        if self.pop.ready.val() || !self.front_full.q.val() {
            self.front.d.next = self.push.beat.val();
            if self.spare_full.q.val() {
                self.front.d.next = self.spare.q.val();
            }
            self.front_full.d.next = self.push.valid.val() || self.spare_full.q.val();
            self.spare_full.d.next = false;
        }
    }
}
