//! The private socket, and the threads that read and write each process's connection.

use std::fs::{File, Permissions};
use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use tempfile::TempDir;
use toroid_driver::Error;
use toroid_provider::AddressSpace;
use toroid_provider::wire::{Notice, Request, RequestKind};
use toroid_sim::host::ForeignMemory;

use super::hub::Hub;

const NAME: &str = "socket";

/// Dropping it cuts off all processes and removes the socket.
pub struct Listener {
    folder: TempDir,
    socket: Arc<UnixListener>,
    hub: Arc<Hub>,
}

impl Listener {
    pub fn start(hub: Arc<Hub>) -> Result<Self> {
        let bind = || {
            let private = Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix("toroid-").permissions(private).tempdir()?;
            io::Result::Ok((Arc::new(UnixListener::bind(folder.path().join(NAME))?), folder))
        };
        let (socket, folder) = bind().with_context(|| {
            format!("cannot make a socket in {}: set TMPDIR", std::env::temp_dir().display())
        })?;
        let listener = Self { folder, socket: socket.clone(), hub: hub.clone() };
        thread::spawn(move || {
            for stream in socket.incoming().map_while(Result::ok) {
                let hub = hub.clone();
                thread::spawn(move || converse(stream, &hub));
            }
            // Whoever comes now is refused, and does not wait.
            let _ = rustix::net::shutdown(&*socket, rustix::net::Shutdown::Both);
        });
        Ok(listener)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join(NAME)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // This ends the thread that accepts.
        let _ = rustix::net::shutdown(&*self.socket, rustix::net::Shutdown::Both);
        self.hub.stop();
    }
}

/// A process, for as long as anything refers to its memory.
pub struct Client {
    stream: Arc<UnixStream>,
    /// Its own `/proc/self/mem`, which fails once it has ended.
    memory: File,
    notices: mpsc::Sender<Notice>,
}

impl Client {
    pub fn notify(&self, notice: Notice) {
        // A process that has ended needs no news.
        let _ = self.notices.send(notice);
    }

    pub fn hang_up(&self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }

    pub fn has_hung_up(&self) -> bool {
        // A hang-up is reported without being asked for.
        let mut asked = [PollFd::new(&*self.stream, PollFlags::empty())];
        retry_on_intr(|| poll(&mut asked, Some(&Timespec::default()))) == Ok(1)
    }
}

impl AddressSpace for Client {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.memory.read_exact_at(bytes, address)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }
}

impl ForeignMemory for Client {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        AddressSpace::read(self, address, bytes)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        AddressSpace::write(self, address, bytes)
    }
}

/// Reads the first request, with the file that comes with it.
fn greeting(stream: &UnixStream) -> Option<(Request, File)> {
    let (mut record, mut space) =
        ([0; size_of::<Request>()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut whole = [IoSliceMut::new(&mut record)];
    let received =
        retry_on_intr(|| recvmsg(stream, &mut whole, &mut control, RecvFlags::CMSG_CLOEXEC)).ok()?;
    let RecvAncillaryMessage::ScmRights(mut files) = control.drain().next()? else { return None };
    let request: Request = bytemuck::checked::try_pod_read_unaligned(&record).ok()?;
    (received.bytes == size_of::<Request>() && request.kind == RequestKind::Attach)
        .then_some((request, files.next()?.into()))
}

fn converse(stream: UnixStream, hub: &Hub) {
    let Some((request, memory)) = greeting(&stream) else { return };
    let (stream, (notices, outbox)) = (Arc::new(stream), mpsc::channel::<Notice>());
    let client = Arc::new(Client { stream: stream.clone(), memory, notices });
    thread::spawn(move || {
        outbox.iter().try_for_each(|notice| (&*stream).write_all(bytemuck::bytes_of(&notice)))
    });
    match hub.attach(&client, request) {
        Ok(node) => {
            let mut record = [0; _];
            while (&*client.stream).read_exact(&mut record).is_ok() {
                match Request::decode(&record, &*client) {
                    Ok(request) => hub.request(node, request),
                    Err(refusal) => client.notify(refusal),
                }
            }
            hub.detach(node);
        }
        Err(reason) => client.notify(request.refuse(&*client, Error::Invalid(reason))),
    }
}
