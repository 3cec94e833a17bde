//! A node's program: its service, fed from the hub.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use toroid_provider::wire::Notice;
use toroid_provider::{AddressSpace, Process, Service};
use toroid_sim::cluster::Rank;

use super::command::Supervisor;
use super::faults::{Injector, Schedule};
use super::hub::{Hub, Input, Next};
use super::socket::Client;

/// How long a request, or news from the card, may wait for its node.
const POLL_PS: u64 = 50_000;

struct Attached {
    client: Arc<Client>,
    map_page: Box<dyn Fn(u64) -> u64>,
}

impl Process for Attached {
    fn memory(&self) -> &dyn AddressSpace {
        &*self.client
    }

    fn map_page(&self, address: u64) -> u64 {
        (self.map_page)(address)
    }

    fn notify(&self, notice: Notice) {
        self.client.notify(notice);
    }
}

/// Returns the simulated time from the start of the command.
pub fn serve(rank: &Rank, hub: &Hub, supervisor: &Supervisor, schedule: &Schedule) -> Result<u64> {
    let mut service = Service::new(rank.card(), rank.torus())?;
    let mut faults = Injector::new(rank, schedule);
    rank.barrier();
    supervisor.start();
    let start_ps = rank.now_ps();
    loop {
        hub.begin_work(rank.index());
        let before_ps = rank.now_ps();
        // News may have come while the library was reading registers.
        let is_active = service.progress() | faults.progress() | (rank.now_ps() > before_ps);
        match hub.next(rank.index(), rank.now_ps(), is_active) {
            Next::Take(Input::Attach(client)) => {
                service.attach(Rc::new(Attached { map_page: rank.page_mapper(client.clone()), client }));
            }
            Next::Take(Input::Request(request)) => {
                faults.note(&request);
                service.serve(request);
            }
            Next::Take(Input::Detach) => service.detach(),
            Next::Take(Input::Stop) => {
                faults.stop();
                service.stop();
            }
            // The library's wait may go on to read registers, and the other nodes would stop time meanwhile.
            Next::Wait => rank.sleep_until(rank.now_ps() + POLL_PS),
            Next::End => break,
        }
    }
    let elapsed_ps = rank.now_ps() - start_ps;
    rank.finish()?;
    Ok(elapsed_ps)
}
