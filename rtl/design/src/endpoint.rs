//! The host's side of the card: PCIe, the registers, the engines and the processor. Wiring only.

use toroid_spec::config::Config;
use toroid_spec::network::{CLASSES, LINKS, REQUEST, RESPONSE};

use crate::collective::Collectives;
use crate::cpu::{FETCH_BUFFER_BYTES, LinkSigns, Processor};
use crate::csr::{BarDecoder, CardRegisters, RegisterAccess};
use crate::dma::{ReadBeat, ReadRequest, Store, WriteBeat};
use crate::host_interface::HostInterface;
use crate::kernel::{ChannelPorts, KERNEL_READ_BUFFER_BYTES, KernelEngine, KernelPorts};
use crate::link::NodeName;
use crate::network::Flit;
use crate::pcie::PcieBus;
use crate::prim::*;
use crate::rdma::{READERS, Rdma, WRITERS, read_buffer_bytes};
use crate::switch::{INPUTS, TableWrite};

#[derive(LogicBlock, Default)]
pub struct Endpoint {
    pub pcie: Signal<In, Domain>,
    pub bus: PcieBus,
    pub clock: Signal<In, Domain>,
    pub inject: [Source<Flit>; CLASSES],
    pub eject: [Sink<Flit>; CLASSES],
    pub epoch: Signal<Out, Bits<2>>,
    pub table_write: Signal<Out, TableWrite>,
    pub undeliverable: Signal<In, Bits<INPUTS>>,
    pub stale_epoch: Signal<In, Bits<INPUTS>>,
    /// What the links tell their neighbours.
    pub name: Signal<Out, NodeName>,
    /// For the links' registers.
    pub access: Signal<Out, RegisterAccess>,
    /// Each link's word at that address, or zero, at most 3 cycles later.
    pub read_data: [Signal<In, Bits<64>>; LINKS],
    pub link_signs: [Signal<In, LinkSigns>; LINKS],
    pub kernel: Vec<KernelPorts>,
    pub channel: Vec<ChannelPorts>,
    host: HostInterface,
    decoder: BarDecoder,
    registers: CardRegisters,
    rdma: Rdma,
    collectives: Collectives,
    /// One, or none.
    kernel_engine: Vec<KernelEngine>,
    processor: Processor,
    tag: Tag<Self>,
}

impl Endpoint {
    pub fn new(config: &Config) -> Self {
        let kernels = config.kernel_channels.min(1);
        let buffers =
            [read_buffer_bytes(), vec![FETCH_BUFFER_BYTES], KERNEL_READ_BUFFER_BYTES.repeat(kernels)];
        Self {
            kernel: many(kernels, KernelPorts::default),
            channel: many(config.kernel_channels, ChannelPorts::default),
            kernel_engine: many(kernels, || KernelEngine::new(config)),
            host: HostInterface::new(&buffers.concat(), WRITERS + 1 + kernels),
            processor: Processor::new(config.core_mhz),
            tag: Tag::with(named![READERS, WRITERS]),
            collectives: Collectives::new(),
            decoder: BarDecoder::new(config.queues),
            registers: CardRegisters::new(config),
            rdma: Rdma::new(config),
            ..Self::default()
        }
    }
}

impl Logic for Endpoint {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, host, decoder, registers, rdma, collectives, processor);
        self.host.pcie.next = self.pcie.val();
        PcieBus::link(&mut self.bus, &mut self.host.bus);
        self.host.enable.next = self.registers.rdma_control.val().translation.enabled;
        self.host.read_timeout_cycles.next = self.registers.read_timeout_cycles.val();
        self.host.moderation_cycles.next = self.registers.moderation_cycles.val();

        Source::<Store>::join(&mut self.host.store, &mut self.decoder.store);
        Source::<Bits<20>>::join(&mut self.host.load, &mut self.decoder.load);
        Source::<Bits<64>>::join(&mut self.decoder.load_data, &mut self.host.load_data);
        self.decoder.read_data[0].next = self.registers.read_data.val();
        self.decoder.read_data[1].next = self.processor.read_data.val();
        self.decoder.read_data[2].next = self.collectives.read_data.val();
        for p in 0..LINKS {
            self.decoder.read_data[4 + p].next = self.read_data[p].val();
            self.processor.links[p].next = self.link_signs[p].val();
        }
        self.access.next = self.decoder.access.val();

        self.registers.access.next = self.decoder.access.val();
        self.registers.rdma_report.next = self.rdma.report.val();
        self.registers.store_lost.next = self.decoder.store_lost.val();
        self.registers.host_up.next = self.host.host_up.val();
        self.registers.dma_idle.next = self.host.idle.val();
        self.registers.host_events.next = self.host.events.val();
        self.registers.undeliverable.next = self.undeliverable.val();
        self.registers.stale_epoch.next = self.stale_epoch.val();
        self.name.next.node = self.registers.rdma_control.val().place.node;
        self.name.next.started = self.processor.placed.val();
        self.epoch.next = self.registers.epoch.val();
        self.table_write.next = self.registers.table_write.val();

        self.processor.access.next = self.decoder.access.val();
        Source::<RegisterAccess>::join(&mut self.processor.request, &mut self.decoder.firmware);
        self.processor.answered.next = self.decoder.firmware_answered.val();
        self.processor.answer_data.next = self.decoder.firmware_data.val();
        Source::<ReadRequest>::join(&mut self.processor.fetch, &mut self.host.read_request[READERS]);
        Source::<ReadBeat>::join(&mut self.host.read_data[READERS], &mut self.processor.fetched);
        for i in 0..2 {
            self.processor.asking[i].next = self.rdma.asking[i].val();
            self.rdma.help[i].next = self.processor.help[i].val();
        }

        self.rdma.held.next = self.processor.hold.val();
        self.rdma.control.next = self.registers.rdma_control.val();
        self.rdma.doorbells.next = self.decoder.doorbells.val();
        for i in 0..self.rdma.owners.len() {
            self.rdma.owners[i].next = self.registers.owners[i].val();
        }
        for i in 0..READERS {
            Source::<ReadRequest>::join(&mut self.rdma.read_request[i], &mut self.host.read_request[i]);
            Source::<ReadBeat>::join(&mut self.host.read_data[i], &mut self.rdma.read_data[i]);
        }
        for i in 0..WRITERS {
            Source::<WriteBeat>::join(&mut self.rdma.write[i], &mut self.host.write[i]);
            Source::<Bit>::join(&mut self.host.write_done[i], &mut self.rdma.write_done[i]);
        }
        Source::<Bits<5>>::join(&mut self.rdma.interrupt, &mut self.host.interrupt);
        for class in 0..CLASSES {
            Source::<Flit>::link(&mut self.inject[class], &mut self.rdma.inject[class]);
            Sink::<Flit>::link(&mut self.eject[class], &mut self.rdma.eject[class]);
        }

        self.collectives.control.next = self.registers.rdma_control.val();
        self.collectives.ticks.next = self.rdma.ticks.val();
        self.collectives.access.next = self.decoder.access.val();
        self.registers.guests_draining[0].next = self.collectives.draining.val();
        Source::<Flit>::join(&mut self.collectives.inject, &mut self.rdma.from_guest[RESPONSE]);
        Source::<Flit>::join(&mut self.rdma.to_guest[RESPONSE], &mut self.collectives.eject);
        Source::<WriteBeat>::join(&mut self.collectives.write, &mut self.host.write[WRITERS]);
        Source::<Bit>::join(&mut self.host.write_done[WRITERS], &mut self.collectives.write_done);

        self.decoder.read_data[3].next = 0.into();
        self.registers.guests_draining[1].next = false;
        self.rdma.from_guest[REQUEST].valid.next = false;
        self.rdma.from_guest[REQUEST].beat.next = 0.into();
        self.rdma.to_guest[REQUEST].ready.next = true;
        for k in 0..self.kernel_engine.len() {
            self.kernel_engine[k].clock.next = self.clock.val();
            KernelPorts::link(&mut self.kernel[k], &mut self.kernel_engine[k].ports);
            for i in 0..self.channel.len() {
                ChannelPorts::link(&mut self.channel[i], &mut self.kernel_engine[k].channel[i]);
            }
            self.kernel_engine[k].control.next = self.registers.rdma_control.val();
            self.kernel_engine[k].ticks.next = self.rdma.ticks.val();
            self.kernel_engine[k].access.next = self.decoder.access.val();
            self.decoder.read_data[3].next = self.kernel_engine[k].register_data.val();
            self.registers.guests_draining[1].next = self.kernel_engine[k].draining.val();
            Source::<Flit>::join(&mut self.kernel_engine[k].inject, &mut self.rdma.from_guest[REQUEST]);
            Source::<Flit>::join(&mut self.rdma.to_guest[REQUEST], &mut self.kernel_engine[k].eject);
            for i in 0..3 {
                Source::<ReadRequest>::join(
                    &mut self.kernel_engine[k].read_request[i],
                    &mut self.host.read_request[READERS + 1 + i],
                );
                Source::<ReadBeat>::join(
                    &mut self.host.read_data[READERS + 1 + i],
                    &mut self.kernel_engine[k].read_data[i],
                );
            }
            Source::<WriteBeat>::join(&mut self.kernel_engine[k].write, &mut self.host.write[WRITERS + 1]);
            Source::<Bit>::join(
                &mut self.host.write_done[WRITERS + 1],
                &mut self.kernel_engine[k].write_done,
            );
        }
    }
}
