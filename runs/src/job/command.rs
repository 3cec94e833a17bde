//! The outside command: its environment, its start, the signals for it, and its end.

use std::env;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};
use toroid_spec::input::BadInput;

use super::hub::Hub;
use super::socket::Listener;

const SETTINGS: [(&str, &str); 9] = [
    ("FI_PROVIDER", "toroid"),
    ("OMPI_MCA_pml", "cm"),
    ("OMPI_MCA_mtl", "ofi"),
    ("OMPI_MCA_mtl_ofi_provider_include", "toroid"),
    // Open MPI's other ways between ranks would go round the cards.
    ("OMPI_MCA_btl", "self"),
    ("OMPI_MCA_osc", "^sm,rdma,ucx"),
    ("OMPI_MCA_coll", "^sm,han,hcoll,ucc,xhc"),
    // Ranks sleep while they wait, so they need no core each.
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
];

/// Lets the command find the header and the libraries that are under `prefix`.
pub fn prepare(command: &mut Command, prefix: &Path) -> Result<()> {
    command.envs(SETTINGS).env("FI_PROVIDER_PATH", prefix.join("lib"));
    for (variable, part) in [("CPATH", "include"), ("LIBRARY_PATH", "lib"), ("LD_LIBRARY_PATH", "lib")] {
        let inherited = env::var_os(variable).filter(|paths| !paths.is_empty());
        let paths = [prefix.join(part)].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        let paths = env::join_paths(paths).with_context(|| {
            format!("{} cannot be part of {variable}: set TOROID_CACHE", prefix.display())
        })?;
        command.env(variable, paths);
    }
    Ok(())
}

enum Stage {
    Prepared(Box<Command>),
    Started(Listener, Handle, JoinHandle<Result<ExitStatus>>),
    Failed(anyhow::Error),
}

pub struct Supervisor {
    /// `None` after the end.
    stage: Mutex<Option<Stage>>,
    hub: Arc<Hub>,
}

impl Supervisor {
    pub fn new(command: Command, hub: Arc<Hub>) -> Self {
        Self { stage: Mutex::new(Some(Stage::Prepared(command.into()))), hub }
    }

    /// Only the first call starts the command. The hub stops when that ends or cannot start.
    pub fn start(&self) {
        let stage = &mut *self.stage.lock().expect("no holder panics");
        if let Some(Stage::Prepared(command)) = stage {
            *stage = Some(self.spawn(command).unwrap_or_else(|error| {
                self.hub.stop();
                Stage::Failed(error)
            }));
        }
    }

    fn spawn(&self, command: &mut Command) -> Result<Stage> {
        let signals = SignalsInfo::new([SIGCHLD, SIGINT, SIGTERM, SIGHUP])?;
        // Only now, when no signal can end this process before it has removed the socket.
        let listener = Listener::start(self.hub.clone())?;
        let child = command.env("TOROID_SOCKET", listener.path()).spawn().map_err(|error| {
            BadInput(format!("cannot run `{}`: {error}", command.get_program().display()))
        })?;
        let (handle, hub) = (signals.handle(), self.hub.clone());
        let watcher = std::thread::spawn(move || {
            let status = watch(child, signals);
            hub.stop();
            status
        });
        Ok(Stage::Started(listener, handle, watcher))
    }

    /// Terminates the command if it still runs, which means that the simulation has failed.
    pub fn end(&self) -> Result<ExitStatus> {
        match self.stage.lock().expect("no holder panics").take() {
            Some(Stage::Started(listener, signals, watcher)) => {
                drop(listener);
                signals.close();
                watcher.join().expect("it does not panic")
            }
            Some(Stage::Failed(error)) => Err(error),
            _ => anyhow::bail!("the command has not run"),
        }
    }
}

fn watch(mut child: Child, mut signals: SignalsInfo<WithRawSiginfo>) -> Result<ExitStatus> {
    let pid = Pid::from_child(&child);
    for signal in signals.forever() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A positive code is the kernel's, as for Ctrl-C, which the command has had too.
        if signal.si_signo != SIGCHLD && (signal.si_code <= 0 || signal.si_signo == SIGHUP) {
            kill_process(pid, Signal::from_named_raw(signal.si_signo).expect("it is one of the three"))?;
        }
    }
    kill_process(pid, Signal::TERM)?;
    anyhow::bail!("the command has been terminated")
}
