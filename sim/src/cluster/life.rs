//! The signs of life that keep the watchdog quiet, as far as they lie in the card.
//!
//! Each is something that a hung card does not do, or that ends by itself. So firmware's heartbeat and the
//! packets on a link are none: they go on in a hang.

use std::collections::HashMap;

use crate::verilator::{Model, Port};

/// The processor's way to the card's registers.
struct FirmwareBus {
    valid: Port,
    write: Port,
    address: Port,
    data: Port,
}

/// Edited Verilog may lack a signal, and then shows no life by it.
pub struct CardSigns {
    firmware: Option<FirmwareBus>,
    /// What firmware has last written to each register.
    written: HashMap<u64, u64>,
    /// For each link, the microseconds that it has counted towards `DEAD_US`.
    stuck_us: Vec<Port>,
    /// `valid` and `ready` of each stream at the kernel ports.
    kernel_streams: Vec<[Port; 2]>,
}

impl CardSigns {
    pub fn new(model: &mut Model, links: usize) -> Self {
        let mut probe = |path: &str| model.probe(&format!("toroid_nic.{path}")).ok();
        let stuck_us = (0..links).filter_map(|link| probe(&format!("links_{link}.watchdog.stuck_us_q")));
        let stuck_us = stuck_us.collect();
        let mut request = |name| probe(&format!("endpoint.processor.request_{name}"));
        let mut firmware = || {
            Some(FirmwareBus {
                valid: request("valid")?,
                write: request("beat_write")?,
                address: request("beat_address")?,
                data: request("beat_data")?,
            })
        };
        let firmware = firmware();
        let kernel_streams = model.ports().filter_map(|(valid, info)| {
            let stream = info.name.strip_suffix("tvalid")?;
            let ready = model.port(&format!("{stream}tready")).ok()?;
            (stream.starts_with("kernel_") || stream.starts_with("channel_")).then_some([valid, ready])
        });
        Self { firmware, written: HashMap::new(), stuck_us, kernel_streams: kernel_streams.collect() }
    }

    /// The register that firmware gives a new value in this cycle, and that value. It does so for each step of a
    /// fault update: a new level for a neighbour, or a routing entry.
    pub fn firmware_change(&mut self, model: &Model) -> Option<(u64, u64)> {
        let bus =
            self.firmware.as_ref().filter(|bus| model.is_high(bus.valid) && model.is_high(bus.write))?;
        let (address, data) = (model.get(bus.address), model.get(bus.data));
        (self.written.insert(address, data) != Some(data)).then_some((address, data))
    }

    /// Whether a link is deaf or lacks an acknowledgement. It will recover or die.
    pub fn a_link_counts_down(&self, model: &Model) -> bool {
        // A link that works counts to 1 when a microsecond ends while a frame is on its way.
        self.stuck_us.iter().any(|&stuck_us| model.get(stuck_us) > 1)
    }

    /// Whether data passes a kernel port in this cycle.
    pub fn kernel_data_moves(&self, model: &Model) -> bool {
        self.kernel_streams.iter().any(|stream| stream.iter().all(|&port| model.is_high(port)))
    }
}
