//! The C API's regions and queues, as those of the host library.

use std::collections::BTreeMap;

use toroid_driver::*;
use toroid_spec::torus::Torus;

use crate::Process;
use crate::api::*;
use crate::wire::{Notice, NoticeKind};

/// A process's regions, by key.
#[derive(Default)]
pub struct Regions(BTreeMap<u32, (Region, Buffer)>);

impl Regions {
    pub fn register(&mut self, card: &Card, buffer: Buffer, access: Access) -> Result<Remote, Error> {
        let region = card.register(&buffer, .., access)?;
        let remote = region.remote();
        self.0.insert(remote.key, (region, buffer));
        Ok(remote)
    }

    /// The region that has a place, and the place's offset in it.
    pub fn find(&self, place: Remote) -> Result<(&Region, &Buffer, u64), Error> {
        let found = self.0.get(&place.key).filter(|(region, _)| region.remote().node == place.node);
        let (region, buffer) = found.ok_or_else(|| {
            Error::Invalid(format!(
                "this process has no region with key {:#x} on node {}",
                place.key, place.node
            ))
        })?;
        let offset = place.address.checked_sub(region.remote().address);
        Ok((region, buffer, offset.ok_or(Error::Invalid("the address lies before its region".into()))?))
    }

    pub fn local(&self, place: Remote) -> Result<Local, Error> {
        self.find(place).map(|(region, _, offset)| region.at(offset))
    }

    pub fn release(&mut self, place: Remote) -> Result<(), Error> {
        self.find(place)?;
        self.0.remove(&place.key);
        Ok(())
    }
}

pub fn access(rights: u64) -> Result<Access, Error> {
    const BOTH: u32 = TOROID_READ | TOROID_WRITE;
    match u32::try_from(rights) {
        Ok(0) => Ok(Access::NONE),
        Ok(TOROID_READ) => Ok(Access::READ),
        Ok(TOROID_WRITE) => Ok(Access::WRITE),
        Ok(BOTH) => Ok(Access::READ_WRITE),
        _ => Err(Error::Invalid(format!("{rights:#x} has other rights than TOROID_READ and TOROID_WRITE"))),
    }
}

pub fn place(torus: Torus, toroid_address { node, key, address }: toroid_address) -> Result<Remote, Error> {
    match (node as usize) < torus.size() {
        true => Ok(Remote { node: torus.node(node as usize), key, address }),
        false => Err(Error::Invalid(format!("a {torus} torus has no node {node}"))),
    }
}

pub fn operation(torus: Torus, regions: &Regions, given: toroid_operation) -> Result<Operation, Error> {
    let toroid_operation { kind, flags, len_bytes, value, .. } = given;
    let local = || regions.local(place(torus, given.local)?);
    let (remote, queue) = (place(torus, given.remote)?, given.queue as usize);
    let mut operation = match kind {
        TOROID_PUT => Operation::put(local()?, remote, len_bytes),
        TOROID_GET => Operation::get(remote, local()?, len_bytes),
        TOROID_SEND => Operation::send(local()?, remote.node, queue, len_bytes),
        TOROID_NOTIFY => Operation::notify(remote.node, queue, value),
        TOROID_FETCH_ADD => Operation::fetch_add(remote, value),
        TOROID_SWAP => Operation::swap(remote, value),
        TOROID_COMPARE_SWAP => Operation::compare_swap(remote, given.compare, value),
        _ => return Err(Error::Invalid(format!("{kind} is no kind of operation"))),
    };
    if flags & !(TOROID_FENCED | TOROID_THEN_NOTIFY) != 0 {
        return Err(Error::Invalid(format!("{flags:#x} has a flag that no operation has")));
    }
    if given.blocks != 0 {
        operation = operation.strided(given.blocks, given.local_stride, given.remote_stride);
    }
    if flags & TOROID_THEN_NOTIFY != 0 {
        operation = operation.then_notify(queue, value);
    }
    Ok(if flags & TOROID_FENCED != 0 { operation.fenced() } else { operation })
}

pub struct UserQueue {
    pub queue: Queue,
    pub recipient: u64,
    pub under_way: usize,
}

impl UserQueue {
    /// Passes completions and events on, and says whether there were any or will be.
    pub fn progress(&mut self, torus: Torus, process: &dyn Process) -> bool {
        let (mut is_active, blank) =
            (self.under_way > 0, Notice { recipient: self.recipient, ..Notice::default() });
        while let Some(Completion { id, status, old, .. }) = self.queue.poll() {
            self.under_way -= 1;
            process.notify(Notice {
                kind: NoticeKind::Completion,
                context: id,
                status: status.code(),
                data: old,
                ..blank
            });
        }
        while let Some(Event { kind, status, source, source_queue, .. }) = self.queue.poll_event() {
            is_active = true;
            let (kind, context, data) = match kind {
                EventKind::Message { buffer, len_bytes } => (NoticeKind::Message, buffer, len_bytes),
                EventKind::Notification { value } => (NoticeKind::Notification, 0, value),
                _ => continue,
            };
            let (peer, tag) = (torus.index(source) as u64, source_queue as u64);
            process.notify(Notice { kind, status: status.code(), context, data, peer, tag, ..blank });
        }
        is_active
    }
}
