//! Between the sockets' threads and the nodes: who has which node, what waits for it, and when time stands still.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use toroid_provider::wire::{self, Request};
use toroid_spec::torus::Torus;

use super::socket::Client;

/// An operation's event may be written a little after its completion, so time goes on for this long.
const SETTLE_PS: u64 = 500_000;

pub enum Input {
    Attach(Arc<Client>),
    Request(Request),
    Detach,
    /// The command has ended.
    Stop,
}

/// What a node does next.
pub enum Next {
    Take(Input),
    Wait,
    End,
}

#[derive(Default)]
struct Node {
    client: Option<Arc<Client>>,
    inputs: VecDeque<Input>,
    is_working: bool,
}

#[derive(Default)]
struct State {
    nodes: Vec<Node>,
    /// The inputs that wait, and the nodes that are working.
    work: usize,
    /// When the last activity of any card has settled.
    settled_ps: u64,
    is_stopped: bool,
    is_over: bool,
}

impl State {
    fn push(&mut self, node: usize, input: Input) {
        if !self.is_stopped {
            self.nodes[node].inputs.push_back(input);
            self.work += 1;
        }
    }
}

pub struct Hub {
    torus: Torus,
    state: Mutex<State>,
    changed: Condvar,
}

impl Hub {
    pub fn new(torus: Torus) -> Self {
        let state = State { nodes: torus.nodes().map(|_| Node::default()).collect(), ..State::default() };
        Self { torus, state: Mutex::new(state), changed: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), condition).expect("no holder panics")
    }

    /// Gives a rank the node with its number, and any other process the first free one.
    pub fn attach(&self, client: &Arc<Client>, request: Request) -> Result<usize, String> {
        let (torus, rank, ranks) = (self.torus, request.peer, request.data);
        // The node of a process that has ended is about to be free.
        let mut state = self.wait_while(|state| {
            state.nodes.iter().filter_map(|node| node.client.as_ref()).any(|client| client.has_hung_up())
        });
        let is_free = |node: usize| state.nodes[node].client.is_none();
        let node = match rank {
            _ if state.is_stopped => return Err("the command of `toroid run` has ended".into()),
            wire::ANY_PEER => (0..torus.size())
                .find(|&node| is_free(node))
                .ok_or(format!("every node of the {torus} torus has a process already"))?,
            _ if rank.max(ranks.saturating_sub(1)) >= torus.size() as u64 => {
                let ranks = ranks.max(rank + 1);
                return Err(format!(
                    "{ranks} ranks need as many nodes, and a {torus} torus has {}",
                    torus.size()
                ));
            }
            _ if is_free(rank as usize) => rank as usize,
            _ => return Err(format!("the node of rank {rank} has another process")),
        };
        state.nodes[node].client = Some(client.clone());
        state.push(node, Input::Attach(client.clone()));
        self.changed.notify_all();
        Ok(node)
    }

    pub fn request(&self, node: usize, request: Request) {
        self.state().push(node, Input::Request(request));
        self.changed.notify_all();
    }

    pub fn detach(&self, node: usize) {
        let mut state = self.state();
        state.nodes[node].client = None;
        state.push(node, Input::Detach);
        self.changed.notify_all();
    }

    /// Cuts off the processes that are left. The nodes end when their cards are idle.
    pub fn stop(&self) {
        let mut state = self.state();
        (0..self.torus.size()).for_each(|node| state.push(node, Input::Stop));
        state.is_stopped = true;
        state.nodes.iter().filter_map(|node| node.client.as_ref()).for_each(|client| client.hang_up());
        self.changed.notify_all();
    }

    /// Time goes on until the node next calls [`next`](Self::next).
    pub fn begin_work(&self, node: usize) {
        let mut state = self.state();
        state.work += usize::from(!std::mem::replace(&mut state.nodes[node].is_working, true));
    }

    /// While no node has anything to do, this blocks, and the whole simulation with it.
    pub fn next(&self, node: usize, now_ps: u64, is_active: bool) -> Next {
        let mut state = self.state();
        if is_active {
            state.settled_ps = state.settled_ps.max(now_ps + SETTLE_PS);
        }
        if let Some(input) = state.nodes[node].inputs.pop_front() {
            state.work -= 1;
            return Next::Take(input);
        }
        state.work -= usize::from(std::mem::take(&mut state.nodes[node].is_working));
        drop(state);
        let is_idle = |state: &State| state.work == 0 && now_ps >= state.settled_ps;
        let mut state = self.wait_while(|state| is_idle(state) && !state.is_stopped);
        state.is_over |= is_idle(&state);
        if state.is_over { Next::End } else { Next::Wait }
    }
}
