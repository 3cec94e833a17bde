//! One direction of the PCIe link.

use crate::profile::HostProfile;

pub(super) fn ps(ns: f64) -> u64 {
    (ns * 1000.0).round() as u64
}

/// The time that `bytes` take at `gb_s`.
pub(super) fn transfer_ps(bytes: usize, gb_s: f64) -> u64 {
    (bytes as f64 * 1000.0 / gb_s).ceil() as u64
}

/// When a packet's first and last bits pass.
#[derive(Clone, Copy)]
pub(super) struct Passage {
    pub start_ps: u64,
    pub end_ps: u64,
}

pub(super) struct Wire {
    wire_gb_s: f64,
    ceiling_gb_s: f64,
    overhead_bytes: usize,
    free_ps: u64,
}

impl Wire {
    pub fn new(profile: &HostProfile) -> Self {
        Self {
            wire_gb_s: profile.pcie_wire_gb_s(),
            ceiling_gb_s: profile.pcie_payload_gb_s,
            overhead_bytes: profile.packet_overhead_bytes as usize,
            free_ps: 0,
        }
    }

    pub fn is_free(&self, now_ps: u64) -> bool {
        self.free_ps <= now_ps
    }

    /// A packet passes at the wire's rate. The gap after it, which stands for acknowledgements and
    /// flow control, keeps the payload at the ceiling.
    pub fn send(&mut self, ready_ps: u64, payload_bytes: usize) -> Passage {
        let start_ps = ready_ps.max(self.free_ps);
        let wire_ps = transfer_ps(payload_bytes + self.overhead_bytes, self.wire_gb_s);
        self.free_ps = start_ps + wire_ps.max(transfer_ps(payload_bytes, self.ceiling_gb_s));
        Passage { start_ps, end_ps: start_ps + wire_ps }
    }
}
