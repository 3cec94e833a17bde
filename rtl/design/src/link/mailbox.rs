//! What neighbours tell each other without route or credit: their names, and messages.

use super::*;

/// Sends a notice when it changes and again at each `refresh`, so a lost one costs only time. A message
/// arrives exactly once unless the session ends, and the next is accepted when the neighbour has taken it.
#[derive(LogicBlock, Default)]
pub(super) struct Mailbox {
    pub clock: Signal<In, Domain>,
    pub open: Signal<In, Bit>,
    pub name: Signal<In, NodeName>,
    pub outgoing: RevocableSink<Message>,
    pub pending: Signal<Out, Bit>,
    pub incoming: RevocableSource<Message>,
    pub notices: RevocableSource<Fields>,
    pub refresh: Signal<In, Bit>,
    /// Of lane 0.
    pub heard: Signal<In, Heard>,
    pub hearing: Signal<In, Bit>,
    pub far_name: Signal<Out, NodeName>,
    pub far_known: Signal<Out, Bit>,
    told: Reg<NodeName>,
    name_due: Reg<Bit>,
    near: Reg<MessageNotice>,
    message_due: Reg<Bit>,
    far: Reg<MessageNotice>,
    neighbour: Reg<NodeName>,
    known: Reg<Bit>,
    name_notice: Signal<Local, NameNotice>,
    heard_name: Signal<Local, NameNotice>,
    tag: Tag<Self>,
}

impl Logic for Mailbox {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, told, name_due, near, message_due, far, neighbour, known);
        self.name_notice.next = 0.into();
        self.name_notice.next.kind = block_kind::NOTICE.into();
        self.name_notice.next.name = self.told.q.val();
        self.notices.valid.next = self.name_due.q.val() || self.message_due.q.val();
        if self.message_due.q.val() {
            self.notices.beat.next = self.near.q.val().into();
            self.message_due.d.next = !self.notices.ready.val();
        } else {
            self.notices.beat.next = self.name_notice.val().into();
            self.name_due.d.next = self.name_due.q.val() && !self.notices.ready.val();
        }
        self.told.d.next = self.name.val();
        if self.refresh.val() || self.name.val() != self.told.q.val() {
            self.name_due.d.next = true;
        }

        self.heard_name.next = self.heard.val().fields.into();
        if self.heard.val().valid && self.heard_name.val().kind == block_kind::NOTICE {
            if self.heard_name.val().is_message {
                self.far.d.next = self.heard.val().fields.into();
            } else {
                self.neighbour.d.next = self.heard_name.val().name;
                self.known.d.next = true;
            }
        } else if !self.hearing.val() && !self.open.val() {
            self.known.d.next = false;
        }
        self.far_name.next = self.neighbour.q.val();
        self.far_known.next = self.known.q.val();

        self.pending.next = self.near.q.val().sent != self.far.q.val().taken;
        self.outgoing.ready.next = self.open.val() && !self.pending.val();
        self.incoming.valid.next = self.far.q.val().sent != self.near.q.val().taken;
        self.incoming.beat.next = self.far.q.val().message;
        self.near.d.next.kind = block_kind::NOTICE.into();
        self.near.d.next.is_message = true;
        if self.outgoing.valid.val() && self.outgoing.ready.val() {
            self.near.d.next.message = self.outgoing.beat.val();
            self.near.d.next.sent = !self.near.q.val().sent;
            self.message_due.d.next = true;
        }
        if self.incoming.valid.val() && self.incoming.ready.val() {
            self.near.d.next.taken = self.far.q.val().sent;
            self.message_due.d.next = true;
        }
        if !self.open.val() {
            self.near.d.next.sent = false;
            self.near.d.next.taken = false;
            self.far.d.next.sent = false;
            self.far.d.next.taken = false;
            self.message_due.d.next = false;
        } else if self.refresh.val() {
            self.message_due.d.next = true;
        }
    }
}
