//! Joins the blocks behind the kernel ports.

use toroid_spec::config::Config;

use super::channel::Channel;
use super::channel_hub::ChannelHub;
use super::cutter::Cutter;
use super::mapper::Mapper;
use super::reader::Reader;
use super::registers::KernelRegisters;
use super::writer::Writer;
use super::*;
use crate::csr::RegisterAccess;
use crate::dma::{ReadBeat, ReadRequest, WriteBeat};
use crate::rdma::{Drain, RdmaControl, Ticks};

/// The DMA read clients, in the order of `read_request`: page table, flushes, data.
pub const KERNEL_READ_BUFFER_BYTES: [usize; 3] = [256, 1024, 16384];

#[derive(LogicBlock, Default)]
pub struct KernelEngine {
    pub clock: Signal<In, Domain>,
    pub ports: KernelPorts,
    pub channel: Vec<ChannelPorts>,
    pub control: Signal<In, RdmaControl>,
    pub ticks: Signal<In, Ticks>,
    pub access: Signal<In, RegisterAccess>,
    pub register_data: Signal<Out, Bits<64>>,
    pub inject: Source<Flit>,
    pub eject: Sink<Flit>,
    pub read_request: [Source<ReadRequest>; 3],
    pub read_data: [Sink<ReadBeat>; 3],
    pub write: Source<WriteBeat>,
    pub write_done: Sink<Bit>,
    pub draining: Signal<Out, Bit>,
    registers: KernelRegisters,
    ends: Vec<Channel>,
    hub: ChannelHub,
    /// These two have one for reads and one for writes.
    cutters: Vec<Cutter>,
    drains: [Drain; 2],
    mapper: Mapper,
    reader: Reader,
    writer: Writer,
    states: Signal<Local, ChannelStates>,
    tag: Tag<Self>,
}

impl KernelEngine {
    pub fn new(config: &Config) -> Self {
        Self {
            channel: many(config.kernel_channels, ChannelPorts::default),
            registers: KernelRegisters::new(),
            ends: many(config.kernel_channels, Channel::new),
            hub: ChannelHub::new(config.kernel_channels),
            cutters: vec![Cutter::new(BUFFER_BEATS), Cutter::new(0)],
            mapper: Mapper::new(config.regions),
            reader: Reader::new(),
            writer: Writer::new(),
            ..Self::default()
        }
    }
}

impl Logic for KernelEngine {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, registers, hub, mapper, reader, writer);
        self.registers.access.next = self.access.val();
        self.register_data.next = self.registers.read_data.val();
        self.registers.host_enabled.next = self.control.val().translation.enabled;
        self.ports.run.next = self.registers.run.val();
        self.ports.arguments.next = self.registers.arguments.val();
        self.registers.result.next = self.ports.result.val();

        self.states.next = 0.into();
        for i in 0..self.ends.len() {
            self.ends[i].clock.next = self.clock.val();
            ChannelPorts::link(&mut self.channel[i], &mut self.ends[i].ports);
            self.ends[i].number.next = i.to_bits::<2>();
            self.ends[i].node.next = self.control.val().place.node;
            self.ends[i].connection.next = self.registers.connections[i].val();
            self.ends[i].ticks.next = self.ticks.val();
            self.ends[i].arrival.next = self.hub.arrival.val();
            Source::<Flit>::join(&mut self.ends[i].packets, &mut self.hub.packets[i]);
            self.states.next.count = (i + 1).to_bits::<4>();
            self.states.next.idle = self.states.val().idle.replace_bit(i, self.ends[i].idle.val());
            self.states.next.failed = self.states.val().failed.replace_bit(i, self.ends[i].failed.val());
        }
        self.registers.states.next = self.states.val();
        Source::<Flit>::link(&mut self.inject, &mut self.hub.inject);
        Sink::<Flit>::link(&mut self.eject, &mut self.hub.eject);

        self.mapper.control.next = self.control.val().translation;
        self.mapper.owner.next = self.registers.owner.val();
        Source::<ReadRequest>::link(&mut self.read_request[0], &mut self.mapper.read);
        Sink::<ReadBeat>::link(&mut self.read_data[0], &mut self.mapper.read_data);
        for i in 0..2 {
            self.cutters[i].clock.next = self.clock.val();
            Source::<Piece>::join(&mut self.cutters[i].piece, &mut self.mapper.piece[i]);
            self.drains[i].clock.next = self.clock.val();
            self.drains[i].enters.next =
                self.cutters[i].piece.valid.val() && self.mapper.piece[i].ready.val();
            self.drains[i].start.next = self.control.val().drain;
        }
        self.draining.next = self.drains[0].busy.val() || self.drains[1].busy.val();

        self.cutters[0].transfer.valid.next = self.ports.read_valid.val();
        (self.cutters[0].transfer.beat.next).key = self.ports.read_key.val();
        (self.cutters[0].transfer.beat.next).address = self.ports.read_address.val();
        (self.cutters[0].transfer.beat.next).len_bytes = self.ports.read_len_bytes.val();
        self.ports.read_ready.next = self.cutters[0].transfer.ready.val();
        self.cutters[0].gains.next = self.reader.fetched.valid.val() && self.ports.read_tready.val();
        Source::<Mapped>::join(&mut self.mapper.mapped[0], &mut self.reader.piece);
        Source::<ReadRequest>::link(&mut self.read_request[2], &mut self.reader.read);
        Sink::<ReadBeat>::link(&mut self.read_data[2], &mut self.reader.read_data);
        self.drains[0].leaves.next = self.reader.leaves.val();
        self.ports.read_tvalid.next = self.reader.fetched.valid.val();
        self.ports.read_tdata.next = self.reader.fetched.beat.val().data;
        self.ports.read_tlast.next = self.reader.fetched.beat.val().last;
        self.ports.read_tuser.next = self.reader.fetched.beat.val().status;
        self.reader.fetched.ready.next = self.ports.read_tready.val();

        self.cutters[1].transfer.valid.next = self.ports.write_valid.val();
        (self.cutters[1].transfer.beat.next).key = self.ports.write_key.val();
        (self.cutters[1].transfer.beat.next).address = self.ports.write_address.val();
        (self.cutters[1].transfer.beat.next).len_bytes = self.ports.write_len_bytes.val();
        self.ports.write_ready.next = self.cutters[1].transfer.ready.val();
        self.cutters[1].gains.next = self.ports.write_tvalid.val() && self.writer.data.ready.val();
        self.writer.data.valid.next = self.ports.write_tvalid.val();
        self.writer.data.beat.next = self.ports.write_tdata.val();
        self.ports.write_tready.next = self.writer.data.ready.val();
        Source::<Mapped>::join(&mut self.mapper.mapped[1], &mut self.writer.piece);
        Source::<WriteBeat>::link(&mut self.write, &mut self.writer.write);
        Sink::<Bit>::link(&mut self.write_done, &mut self.writer.write_done);
        Source::<ReadRequest>::link(&mut self.read_request[1], &mut self.writer.flush);
        Sink::<ReadBeat>::link(&mut self.read_data[1], &mut self.writer.flushed);
        self.drains[1].leaves.next = self.writer.leaves.val();
        self.ports.write_done.next = self.writer.done.val();
        self.ports.write_status.next = self.writer.outcome.val();
    }
}
