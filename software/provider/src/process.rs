//! All that a service needs of the process that it serves.

use std::mem::offset_of;

use toroid_driver::{Buffer, Card, Error, Status};

use crate::wire::{self, FailureKind, Notice, Request};

const PAGE_BYTES: u64 = 4096;

/// A process's memory, by its own addresses.
pub trait AddressSpace: Send + Sync {
    /// Fails if one of the bytes is not mapped, or the process has ended.
    fn read(&self, address: u64, bytes: &mut [u8]) -> std::io::Result<()>;

    /// Fails as [`read`](Self::read) does.
    fn write(&self, address: u64, bytes: &[u8]) -> std::io::Result<()>;
}

/// The process that a service serves.
pub trait Process {
    /// Where its requests' addresses lead.
    fn memory(&self) -> &dyn AddressSpace;

    /// Lets the card reach the 4 KiB page at `address`, and returns its bus address.
    fn map_page(&self, address: u64) -> u64;

    /// It must not wait for the process.
    fn notify(&self, notice: Notice);
}

fn unmapped(address: u64, len_bytes: usize) -> Error {
    Error::Invalid(format!("the process has no memory for {len_bytes} bytes at {address:#x}"))
}

impl dyn Process {
    pub(crate) fn read(&self, address: u64, len_bytes: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; len_bytes];
        self.memory().read(address, &mut bytes).map_err(|_| unmapped(address, len_bytes))?;
        Ok(bytes)
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.memory().write(address, bytes).map_err(|_| unmapped(address, bytes.len()))
    }

    pub(crate) fn pin(&self, card: &Card, address: u64, len_bytes: u64) -> Result<Buffer, Error> {
        card.pin(address, len_bytes, |first, count| {
            let pages = (0..count as u64).map(|page| first + page * PAGE_BYTES);
            if len_bytes > 0 && pages.clone().any(|page| self.read(page, 1).is_err()) {
                return Err(unmapped(address, len_bytes as usize));
            }
            Ok(pages.map(|page| self.map_page(page)).collect())
        })
    }
}

/// Why a call or a task has failed.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Failure {
    kind: FailureKind,
    status: u64,
}

impl Failure {
    pub const fn new(kind: FailureKind) -> Self {
        Self { kind, status: 0 }
    }

    pub fn check(status: Status) -> Result<(), Self> {
        let kind = match status {
            Status::OK => return Ok(()),
            Status::REMOTE_KEY | Status::REMOTE_BOUNDS | Status::REMOTE_ACCESS => FailureKind::Refused,
            _ => FailureKind::Other,
        };
        Err(Self { kind, status: status.code() })
    }

    pub fn notice(self) -> Notice {
        Notice { failure: self.kind, status: self.status, ..Notice::default() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(match error {
            Error::Invalid(_) => FailureKind::Invalid,
            Error::Exhausted(_) => FailureKind::Exhausted,
            _ => FailureKind::Other,
        })
    }
}

/// The reply to a call that has failed. It leaves the reason at `context` in the caller's memory.
fn refusal(context: u64, memory: &dyn AddressSpace, error: Error) -> Notice {
    let mut reason = error.to_string().into_bytes();
    reason.truncate(wire::REASON_BYTES as usize - 1);
    reason.push(0);
    // A caller that has died needs no reason.
    let _ = memory.write(context, &reason);
    Failure::from(error).notice()
}

impl Request {
    /// Reads a process's record. One of an unknown kind is taken for a call, and the error is the reply to it.
    pub fn decode(record: &[u8; size_of::<Self>()], memory: &dyn AddressSpace) -> Result<Self, Notice> {
        bytemuck::checked::try_pod_read_unaligned(record).map_err(|_| {
            let word = |offset: usize| bytemuck::pod_read_unaligned::<u64>(&record[offset..][..8]);
            let error = Error::Invalid(format!("{} is no kind of request", word(offset_of!(Self, kind))));
            refusal(word(offset_of!(Self, context)), memory, error)
        })
    }

    /// The reply to this call if it has failed. It leaves the reason in the caller's memory.
    pub fn refuse(&self, memory: &dyn AddressSpace, error: Error) -> Notice {
        refusal(self.context, memory, error)
    }

    pub(crate) fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::wire::RequestKind;

    #[derive(Default)]
    struct Writes(Mutex<Vec<(u64, Vec<u8>)>>);

    impl AddressSpace for Writes {
        fn read(&self, _: u64, _: &mut [u8]) -> std::io::Result<()> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        fn write(&self, address: u64, bytes: &[u8]) -> std::io::Result<()> {
            self.0.lock().unwrap().push((address, bytes.to_vec()));
            Ok(())
        }
    }

    #[test]
    fn a_record_of_an_unknown_kind_is_refused_with_a_reason() {
        let memory = Writes::default();
        let decode = |kind: u64| {
            let words: [u64; 12] = [kind, 0, 0, 0x1000, 0, 0, 0, 0, 0, 0, 0, 0];
            Request::decode(bytemuck::cast_ref(&words), &memory)
                .map(|request| request.kind)
                .map_err(|reply| reply.failure)
        };
        assert_eq!(decode(RequestKind::Cancel as u64), Ok(RequestKind::Cancel));
        assert_eq!([decode(0), decode(99)], [Err(FailureKind::Invalid); 2]);
        assert_eq!(memory.0.lock().unwrap()[1], (0x1000, b"99 is no kind of request\0".to_vec()));
    }
}
