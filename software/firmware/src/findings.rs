//! What is wrong at this card, and the reports that say so.

use toroid_spec::cpu::{Report, report};

use crate::hardware::{field, ports};
use crate::neighbours::Neighbours;
use crate::reports::Reports;

/// The masks have a bit for each port.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Findings {
    pub down: u32,
    pub miswired: u32,
    pub silent: u32,
    pub host_down: bool,
}

impl Findings {
    /// A port that the tables use, as in `routed`, is given time to come up.
    pub fn new(neighbours: &Neighbours, routed: u32, host_down: bool) -> Self {
        let &Neighbours { wired, linked, miswired, silent, starting, .. } = neighbours;
        Self { down: wired & !(linked | miswired | starting & routed), miswired, silent, host_down }
    }

    /// The host tells from the reports which links the routes leave out. So a silent neighbour's link is
    /// reported as down too if it is among the `unrouted`.
    pub fn report(self, node: u32, unrouted: u32, reports: &mut Reports) {
        if self == Self::default() {
            return;
        }
        let findings = [
            (report::LINK_DOWN, self.down | self.silent & unrouted),
            (report::MISWIRED, self.miswired),
            (report::SILENT, self.silent),
            (report::HOST_DOWN, self.host_down.into()),
        ];
        for (kind, mask) in findings {
            for port in ports(mask) {
                reports.add(field!(Report.kind = kind) | field!(Report.port = port) | node);
            }
        }
    }
}
