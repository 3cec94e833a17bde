//! The transceivers of one link, which drive its `serdes` ports and its lane clocks.

use anyhow::Result;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::faults::{Noise, within};
use super::gearbox::Gearbox;
use super::{Faults, Plug, Signal, Wire};
use crate::clocks::{ClockId, Clocks, FS_PER_PS, Oscillator};
use crate::verilator::{Model, Port};

/// How long a receiver takes to come out of reset. Its clock stands still meanwhile.
const RESET_PS: u64 = 500_000;

/// A clock input, with the input that says that it runs.
struct GatedClock {
    clk: Port,
    ready: Port,
    source: Option<ClockId>,
}

impl GatedClock {
    fn new(model: &Model, prefix: &str) -> Result<Self> {
        let port = |name| model.port(&format!("{prefix}_{name}"));
        Ok(Self { clk: port("clk")?, ready: port("ready")?, source: None })
    }

    fn follow(&mut self, source: Option<ClockId>, model: &mut Model, clocks: &mut Clocks) {
        if std::mem::replace(&mut self.source, source) != source {
            clocks.connect(self.clk, source);
            model.set(self.ready, source.is_some());
        }
    }
}

struct Lane {
    tx_data: Port,
    tx_header: Port,
    rx_data: Port,
    rx_header: Port,
    rx_slip: Port,
    rx_reset: Port,
    rx_clock: GatedClock,
    outgoing: Option<Wire>,
    incoming: Option<(Wire, ClockId)>,
    gearbox: Gearbox,
    noise: Noise,
    in_reset_until_ps: u64,
}

impl Lane {
    fn deliver(&mut self, signal: Signal, faults: &Faults, random: &mut ChaCha8Rng, model: &mut Model) {
        if self.rx_clock.source.is_some() {
            let signal = signal.map(|block| block ^ self.noise.errors(faults, random));
            let block = self.gearbox.cut(signal, model.is_high(self.rx_slip), random);
            model.set(self.rx_header, block as u8);
            model.set(self.rx_data, (block >> 2) as u64);
        }
    }
}

/// Without a cable they stay off, which simulates faster, until the link asks for loopback.
pub struct Transceivers {
    /// What goes wrong at this end. It may be changed at any time.
    pub faults: Faults,
    clock: ClockId,
    tx_clock: GatedClock,
    loopback: Port,
    is_looped: bool,
    lanes: Vec<Lane>,
    random: ChaCha8Rng,
}

impl Transceivers {
    /// Takes the ports whose names start with `prefix`. The plug may have fewer lanes than the link.
    pub fn new(
        model: &mut Model,
        clocks: &mut Clocks,
        prefix: &str,
        oscillator: Oscillator,
        plug: &Plug,
        seed: u64,
    ) -> Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut lanes = Vec::new();
        while let Ok(rx_clock) = GatedClock::new(model, &format!("{prefix}_lane_{}_rx", lanes.len())) {
            let number = lanes.len();
            let port = |name| model.port(&format!("{prefix}_lane_{number}_{name}"));
            let valid = [port("rx_data_valid")?, port("rx_header_valid")?];
            lanes.push(Lane {
                tx_data: port("tx_data")?,
                tx_header: port("tx_header")?,
                rx_data: port("rx_data")?,
                rx_header: port("rx_header")?,
                rx_slip: port("rx_slip")?,
                rx_reset: port("rx_reset")?,
                rx_clock,
                outgoing: plug.outgoing.get(number).cloned(),
                incoming: plug.incoming.get(number).map(|wire| (wire.clone(), clocks.add(wire.recovered))),
                gearbox: Gearbox::new(&mut random),
                noise: Noise::default(),
                in_reset_until_ps: 0,
            });
            valid.into_iter().for_each(|port| model.set(port, true));
        }
        Ok(Self {
            faults: Faults::default(),
            clock: clocks.add(oscillator),
            tx_clock: GatedClock::new(model, &format!("{prefix}_tx"))?,
            loopback: model.port(&format!("{prefix}_loopback"))?,
            is_looped: false,
            lanes,
            random,
        })
    }

    /// Call it before each [`Clocks::tick`].
    pub fn clock(&mut self, now_fs: u64, model: &mut Model, clocks: &mut Clocks) {
        let now_ps = now_fs / FS_PER_PS;
        if clocks.rises(self.clock, now_fs) {
            self.supervise(now_ps, model, clocks);
            self.transmit(now_ps, model);
        }
        for lane in &mut self.lanes {
            if let Some((wire, _)) = lane.incoming.as_ref().filter(|(_, clock)| clocks.rises(*clock, now_fs))
            {
                let signal = wire.receive().filter(|_| !within(&self.faults.incoming_cuts, now_ps));
                if !self.is_looped {
                    lane.deliver(signal, &self.faults, &mut self.random, model);
                }
            }
        }
    }

    /// Starts and stops the clocks.
    fn supervise(&mut self, now_ps: u64, model: &mut Model, clocks: &mut Clocks) {
        self.is_looped = model.is_high(self.loopback);
        let transmits = (self.is_looped || self.lanes[0].outgoing.is_some())
            && !within(&self.faults.transmitter_stops, now_ps);
        self.tx_clock.follow(transmits.then_some(self.clock), model, clocks);
        for lane in &mut self.lanes {
            if model.is_high(lane.rx_reset) {
                lane.in_reset_until_ps = now_ps + RESET_PS;
                lane.gearbox = Gearbox::new(&mut self.random);
            }
            let receives = now_ps >= lane.in_reset_until_ps && !within(&self.faults.receiver_stops, now_ps);
            let recovered = lane.incoming.as_ref().map(|&(_, clock)| clock);
            let source = if self.is_looped { Some(self.clock) } else { recovered };
            lane.rx_clock.follow(source.filter(|_| receives), model, clocks);
        }
    }

    fn transmit(&mut self, now_ps: u64, model: &mut Model) {
        for (number, lane) in self.lanes.iter_mut().enumerate() {
            let signal = self.tx_clock.source.map(|_| {
                let block = u128::from(model.get(lane.tx_data)) << 2 | u128::from(model.get(lane.tx_header));
                block ^ std::mem::take(&mut self.faults.flip_next[number])
            });
            if let Some(wire) = &lane.outgoing {
                wire.send(signal.filter(|_| !within(&self.faults.outgoing_cuts, now_ps)));
            }
            if self.is_looped {
                lane.deliver(signal, &self.faults, &mut self.random, model);
            }
        }
    }
}
