//! One node's service: it carries out the requests of one process at a time.

use std::collections::BTreeMap;
use std::rc::Rc;

use toroid_driver::{BufferOptions, Card, Error, QueueOptions, Remote};
use toroid_spec::bar::card;
use toroid_spec::torus::Torus;

use crate::Process;
use crate::api::{toroid_address, toroid_operation, toroid_place};
use crate::messenger::{self, Messenger};
use crate::user_queue::{self, Regions, UserQueue};
use crate::wire::{self, Notice, Request, RequestKind};

/// Keeps the C API's queues, whose owner is 0, from the endpoints' queues and regions.
const ENDPOINT_OWNER: u8 = 1;

/// What the attached process owns. Queues go first, so that nothing more is sent from its regions.
struct Session {
    queues: BTreeMap<u64, UserQueue>,
    regions: Regions,
    process: Rc<dyn Process>,
}

/// Holds one node's card, and carries out the requests of the process that is attached to it.
pub struct Service {
    card: Card,
    torus: Torus,
    /// Those below the messenger's.
    user_queues: usize,
    messenger: Messenger,
    session: Option<Session>,
}

impl Service {
    /// All nodes' services must have been made before any takes a request.
    pub fn new(card: &Card, torus: Torus) -> Result<Self, Error> {
        let user_queues = card.read(card::CAPABILITIES).queues as usize - messenger::QUEUES;
        let messenger = Messenger::new(&card.with_owner(ENDPOINT_OWNER), torus, user_queues)?;
        Ok(Self { card: card.clone(), torus, user_queues, messenger, session: None })
    }

    /// Answers a process's [`RequestKind::Attach`].
    pub fn attach(&mut self, process: Rc<dyn Process>) {
        self.detach();
        process.notify(Notice::default());
        self.session = Some(Session { queues: BTreeMap::new(), regions: Regions::default(), process });
    }

    /// Releases all that the process has left, and tells the peers of its endpoints.
    pub fn detach(&mut self) {
        self.messenger.close_all();
        self.session = None;
    }

    /// Also drops the messages that wait for the card, because nobody is left to receive them.
    pub fn stop(&mut self) {
        self.detach();
        self.messenger.abandon();
    }

    /// It may wait for the card's registers, but never for another node.
    pub fn serve(&mut self, request: Request) {
        let Some(process) = self.session.as_ref().map(|session| session.process.clone()) else { return };
        match request.kind {
            RequestKind::Send
            | RequestKind::Receive
            | RequestKind::Read
            | RequestKind::Write
            | RequestKind::Cancel => self.messenger.start(request),
            _ => process
                .notify(self.call(request).unwrap_or_else(|error| request.refuse(process.memory(), error))),
        }
    }

    /// Takes what the card has reported. Says whether there was anything, or an operation is under way.
    pub fn progress(&mut self) -> bool {
        let mut is_active = self.messenger.progress();
        if let Some(Session { queues, process, .. }) = &mut self.session {
            queues.values_mut().for_each(|queue| is_active |= queue.progress(self.torus, &**process));
        }
        is_active
    }

    fn call(&mut self, request: Request) -> Result<Notice, Error> {
        let Self { card, torus, user_queues, messenger, session } = self;
        let Session { queues, regions, process } = session.as_mut().expect("a process is attached");
        let Request { kind, object, address, len_bytes, data, .. } = request;
        let place = || {
            let (node, key) = (request.peer as u32, request.key as u32);
            user_queue::place(*torus, toroid_address { node, key, address: request.region_address })
        };
        let no_queue = || Error::Invalid(format!("queue {object} is not open"));
        let mut reply = Notice::default();
        match kind {
            RequestKind::Locate => {
                let (node, rings) = (torus.index(card.node()) as u32, torus.rings().map(|ring| ring as u32));
                let place = toroid_place { node, rings, queues: *user_queues as u32 };
                process.write(address, bytemuck::bytes_of(&place))?;
            }
            RequestKind::Now => reply.data = card.now_ps(),
            RequestKind::Register | RequestKind::AllocateGpu => {
                let access = user_queue::access(data)?;
                let card = card.with_owner(if request.has(wire::FOR_ENDPOINTS) { ENDPOINT_OWNER } else { 0 });
                let buffer = match kind {
                    RequestKind::Register => process.pin(&card, address, len_bytes)?,
                    _ => card.allocate(BufferOptions::gpu(len_bytes))?,
                };
                let Remote { node, key, address } = regions.register(&card, buffer, access)?;
                (reply.peer, reply.data, reply.address) = (torus.index(node) as u64, key.into(), address);
            }
            RequestKind::CopyFrom | RequestKind::CopyTo => {
                let (_, buffer, offset) = regions.find(place()?)?;
                let mut done = 0;
                for (_, len) in buffer.bus_ranges(offset, len_bytes)? {
                    let (own, mut part) = (address.saturating_add(done), vec![0; len]);
                    match kind {
                        RequestKind::CopyTo => buffer.write(offset + done, &process.read(own, len)?)?,
                        _ => {
                            buffer.read(offset + done, &mut part).and_then(|()| process.write(own, &part))?
                        }
                    }
                    done += len as u64;
                }
            }
            RequestKind::Release => regions.release(place()?)?,
            RequestKind::OpenQueue if object >= *user_queues as u64 => {
                return Err(Error::Invalid(format!("a queue's number is below {user_queues}, not {object}")));
            }
            RequestKind::OpenQueue => {
                let queue = card.queue(QueueOptions::default().number(object as usize))?;
                queues.insert(object, UserQueue { queue, recipient: data, under_way: 0 });
            }
            RequestKind::CloseQueue => drop(queues.remove(&object).ok_or_else(no_queue)?),
            RequestKind::Post => {
                let given =
                    bytemuck::pod_read_unaligned(&process.read(address, size_of::<toroid_operation>())?);
                let queue = queues.get_mut(&object).ok_or_else(no_queue)?;
                reply.data = queue.queue.post(user_queue::operation(*torus, regions, given)?)?;
                queue.under_way += 1;
            }
            RequestKind::PostReceive => {
                let queue = queues.get_mut(&object).ok_or_else(no_queue)?;
                reply.data = queue.queue.post_receive(regions.local(place()?)?, len_bytes)?;
            }
            RequestKind::OpenEndpoint => reply.data = messenger.open(process.clone(), data),
            RequestKind::CloseEndpoint => messenger.close(object),
            RequestKind::Attach => return Err(Error::Invalid("the process is attached already".into())),
            RequestKind::Send
            | RequestKind::Receive
            | RequestKind::Read
            | RequestKind::Write
            | RequestKind::Cancel => {
                unreachable!("a task is no call")
            }
        }
        Ok(reply)
    }
}
