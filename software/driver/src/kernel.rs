//! The host's side of the ports for user logic on the FPGA.

use std::rc::Rc;

use toroid_spec::bar::card;
use toroid_spec::kernel::{ChannelStates, Connection, KERNEL_ARGUMENTS, MAX_KERNEL_CHANNELS, kernel_ports};
use toroid_spec::register::Register;

use crate::card::Shared;
use crate::error::require;
use crate::{Card, Error, Node};

/// The card's kernel ports. The kernel reaches the regions of the handle's owner. Dropping this lowers `run` and
/// closes all channels.
pub struct Kernel {
    shared: Rc<Shared>,
    owner: u8,
    /// By channel.
    connections: Vec<Connection>,
}

fn nth<T>(first: Register<T>, index: usize) -> Register<T> {
    Register { address: first.address + 8 * index as u64, ..first }
}

impl Card {
    /// Takes the ports for user logic on the FPGA.
    pub fn kernel(&self) -> Result<Kernel, Error> {
        Kernel::new(self)
    }
}

impl Kernel {
    fn new(card: &Card) -> Result<Self, Error> {
        let shared = card.shared.clone();
        shared.require_own()?;
        shared.poll(card::STATE, |_| true)?;
        let channels = card.read(kernel_ports::CHANNEL_STATES).count as usize;
        require!(channels > 0, "the card was built without kernel ports: set `kernel_channels`");
        require!(!shared.kernel_taken.replace(true), "the kernel ports are in use already");
        shared.write(kernel_ports::OWNER, card.owner.into());
        Ok(Self { shared, owner: card.owner, connections: vec![Connection::default(); channels] })
    }

    /// Joins `channel` to `far_channel` of `node`, which must do the same the other way with the same `key`, at
    /// any time. Give a new key when the same two are joined again.
    pub fn connect(&mut self, channel: usize, node: Node, far_channel: usize, key: u16) -> Result<(), Error> {
        self.shared.require_own()?;
        let count = self.connections.len();
        require!(channel < count, "channel {channel} is not one of the card's {count}");
        require!(far_channel < MAX_KERNEL_CHANNELS, "no card has a channel {far_channel}");
        require!(
            self.shared.torus.contains(node),
            "node {node} is not part of the {} torus",
            self.shared.torus
        );
        self.close(channel);
        self.shared
            .poll(kernel_ports::CHANNEL_STATES, |states: ChannelStates| states.idle >> channel & 1 == 1)?;
        let key = u64::from(self.owner) << 16 | u64::from(key);
        self.connections[channel] = Connection { node, channel: far_channel as u64, key, open: true };
        self.shared.write(nth(kernel_ports::CONNECTION_0, channel), self.connections[channel]);
        Ok(())
    }

    /// The rest stays, for what the channel still has to send.
    fn close(&mut self, channel: usize) {
        if std::mem::take(&mut self.connections[channel].open) {
            self.shared.write(nth(kernel_ports::CONNECTION_0, channel), self.connections[channel]);
        }
    }

    /// Lowers `run`, sets up to eight `arguments` and zeros after them, and raises `run`.
    pub fn start(&mut self, arguments: &[u64]) -> Result<(), Error> {
        require!(
            arguments.len() <= KERNEL_ARGUMENTS,
            "a kernel has {KERNEL_ARGUMENTS} arguments, not {}",
            arguments.len()
        );
        self.shared.require_own()?;
        self.shared.write(kernel_ports::RUN, false);
        for index in 0..KERNEL_ARGUMENTS {
            self.shared
                .write(nth(kernel_ports::ARGUMENT_0, index), arguments.get(index).copied().unwrap_or(0));
        }
        self.shared.write(kernel_ports::RUN, true);
        Ok(())
    }

    /// What the kernel shows on its port `result`.
    pub fn result(&self) -> u64 {
        self.shared.device.load(kernel_ports::RESULT.address)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        if self.shared.is_own() {
            self.shared.write(kernel_ports::RUN, false);
            (0..self.connections.len()).for_each(|channel| self.close(channel));
        }
        self.shared.kernel_taken.set(false);
    }
}
