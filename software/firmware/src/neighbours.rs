//! Judges each port: whether its link works, leads to the right node, and has live firmware at its far end.
//!
//! The masks have a bit for each port.

use toroid_spec::cpu::LinkSummary;
use toroid_spec::link::{LinkState, port, refusal};
use toroid_spec::network::{DIMENSIONS, LINKS};
use toroid_spec::routing::cuts::neighbour;

use crate::hardware::{each_port, field, get, get_whole, ports};

/// A link that has never come up counts as down after this many ticks.
const START_TICKS: u32 = 20;
/// A neighbour that leaves a message untaken for this many ticks is silent.
const SILENT_TICKS: u32 = 3;
/// A link that has died is not used for this many ticks, and twice as long after each further death. So a loose
/// cable does not keep the torus rerouting.
const FIRST_REST_TICKS: u32 = 4;
const LONGEST_REST_TICKS: u32 = 1 << 15;
/// After about a minute, earlier deaths are forgotten.
const MEMORY_TICKS: u32 = 1 << 20;

#[derive(Clone, Copy, Default)]
struct Port {
    expected: u32,
    untaken_ticks: u32,
    rest_ticks: u32,
    last_rest_ticks: u32,
}

pub struct Neighbours {
    /// The ports that have a cable in this torus.
    pub wired: u32,
    /// Open, and leading to the right node.
    pub linked: u32,
    pub miswired: u32,
    pub silent: u32,
    /// Ports that may still be coming up for the first time.
    pub starting: u32,
    /// A link has dropped packets before it first came up.
    pub came_up_late: bool,
    /// Those that have been sent a message since the last tick.
    pub written: u32,
    ports: [Port; LINKS],
    ticks: u32,
}

impl Neighbours {
    pub fn new(rings: [usize; DIMENSIONS], node: u32) -> Self {
        let wired = (0..LINKS).map(|port| u32::from(rings[port / 2] > 1) << port).sum();
        let ports =
            core::array::from_fn(|port| Port { expected: neighbour(rings, node, port), ..Port::default() });
        let mut all = Self {
            wired,
            linked: 0,
            miswired: 0,
            silent: 0,
            starting: wired,
            came_up_late: false,
            written: 0,
            ports,
            ticks: 0,
        };
        all.survey(wired);
        all
    }

    /// Those that take part in updates.
    pub fn talking(&self) -> u32 {
        self.linked & !self.silent
    }

    /// Returns whether the link hears its neighbour at this moment.
    #[inline(never)]
    fn survey_one(&mut self, number: usize) -> bool {
        let (state, bit) = (get_whole(port::STATE.of(number)), 1 << number);
        let is_up = field!(state, LinkState.up) == 1;
        let is_named = is_up
            && field!(state, LinkState.neighbour.known) & field!(state, LinkState.neighbour.name.started)
                == 1;
        let is_right = field!(state, LinkState.neighbour.name.node) == self.ports[number].expected;
        self.miswired &= !bit;
        if (is_named && !is_right) || u64::from(field!(state, LinkState.refusal)) != refusal::NONE {
            self.miswired |= bit;
            self.linked &= !bit;
            self.starting &= !bit;
        } else if is_named && self.ports[number].rest_ticks == 0 {
            self.came_up_late |= self.starting & bit != 0 && get(port::PACKETS_DROPPED.of(number)) != 0;
            self.linked |= bit;
            self.starting &= !bit;
        }
        is_up
    }

    fn survey(&mut self, mask: u32) {
        each_port!(number in mask => self.survey_one(number));
    }

    pub fn observe(&mut self, summary: u32) {
        let (ended, mail) = (field!(summary, LinkSummary.ended), field!(summary, LinkSummary.mail));
        for number in ports(ended & self.linked) {
            let port = &mut self.ports[number];
            port.last_rest_ticks = (2 * port.last_rest_ticks).clamp(FIRST_REST_TICKS, LONGEST_REST_TICKS);
            port.rest_ticks = port.last_rest_ticks;
        }
        self.linked &= !ended;
        self.starting &= !ended;
        self.silent &= self.linked & field!(summary, LinkSummary.sending) & !mail;
        // A neighbour that speaks has taken the link into use, and both ends must agree.
        let calling = mail & self.wired & !self.linked;
        ports(calling).for_each(|number| self.ports[number].rest_ticks = 0);
        self.survey(calling);
    }

    pub fn tick(&mut self, summary: u32) {
        self.ticks = self.ticks.wrapping_add(1);
        if self.ticks == START_TICKS {
            self.starting = 0;
        }
        let untaken = self.linked & field!(summary, LinkSummary.sending);
        let written = core::mem::take(&mut self.written);
        if self.ticks.is_multiple_of(MEMORY_TICKS) {
            self.ports.iter_mut().for_each(|port| port.last_rest_ticks = 0);
        }
        // A message that was sent since the last tick has waited for its first.
        each_port!(number in written => self.ports[number].untaken_ticks = untaken >> number & 1);
        let untaken = untaken & !written;
        // A working port is looked at now and then, in case its neighbour has been given another place.
        each_port!(number in (untaken | !self.linked | 1 << (self.ticks % 8)) & self.wired => {
            self.ports[number].rest_ticks = self.ports[number].rest_ticks.saturating_sub(1);
            // An outage that the link may survive is not the neighbour's fault.
            if self.survey_one(number) && untaken >> number & 1 == 1 {
                self.ports[number].untaken_ticks += 1;
                self.silent |= u32::from(self.ports[number].untaken_ticks >= SILENT_TICKS) << number;
            }
        });
    }
}
