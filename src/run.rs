//! `toroid run`.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use serde_json::{Value, json};
use toroid_runs::job::{self, Outcome};
use toroid_runs::scenario::Faults;
use toroid_spec::network::{LINK_NAMES, LINKS};
use toroid_spec::torus::Torus;

use crate::card_choice::CardChoice;
use crate::report::{self, Report};

#[derive(clap::Args)]
pub struct Arguments {
    /// The three ring sizes. Rank n gets node n, with x counting fastest
    #[arg(long, value_name = "XxYxZ")]
    torus: Torus,
    #[command(flatten)]
    card: CardChoice,
    /// A TOML file of `[[fault]]` tables, as in a scenario. Their times count from the command's first message
    #[arg(long, value_name = "FILE")]
    faults: Option<PathBuf>,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Standard output belongs to the command, or else to the JSON object.
pub fn run(arguments: Arguments, as_json: bool) -> ExitCode {
    let outcome = match simulate(&arguments, as_json) {
        Ok(outcome) => outcome,
        Err(error) => return report::finish(Err(error), as_json),
    };
    // As a shell reports a death by a signal.
    let status = outcome.status.code().unwrap_or(128 + outcome.status.signal().unwrap_or(0)) as u8;
    let report = report(arguments.torus, &outcome, status);
    if !as_json {
        // The status matters more than a reader that has left.
        let _ = std::io::stderr().write_all(report.text.as_bytes());
    } else if report::finish(Ok(report), true) != ExitCode::SUCCESS {
        return ExitCode::FAILURE;
    }
    status.into()
}

fn simulate(Arguments { torus, card, faults, command: words }: &Arguments, as_json: bool) -> Result<Outcome> {
    let faults = faults.as_ref().map(|path| Faults::load(path, *torus)).transpose()?.unwrap_or_default();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    if as_json {
        command.stdout(std::io::stderr());
    }
    job::run(&card.load()?, *torus, faults, command)
}

fn with_counters(mut entry: Value, named: &[(String, u64)]) -> Value {
    named.iter().for_each(|(name, value)| entry[name] = (*value).into());
    entry
}

fn report(torus: Torus, outcome: &Outcome, status: u8) -> Report {
    let simulated_ns = outcome.simulated_ps as f64 / 1000.0;
    let mut text =
        format!("{torus}: {simulated_ns:.0} ns simulated; bytes of each card, and packets on each link\n");
    text += &format!("{:<12}{:>12}{:>12}", "node", "sent", "received");
    let cabled = (0..LINKS).filter(|&port| torus.neighbour(torus.node(0), port).is_some());
    text.extend(cabled.map(|port| format!("{:>9}", LINK_NAMES[port])));
    let (mut cards, mut links) = (Vec::new(), Vec::new());
    for (node, counters) in torus.nodes().zip(&outcome.counters) {
        let Some(counters) = counters else {
            text += &format!("\n{:<12}its host was reset", node.to_string());
            continue;
        };
        let [sent, received] = ["bytes_sent", "bytes_received"].map(|name| counters.sum(name));
        text += &format!("\n{:<12}{sent:>12}{received:>12}", node.to_string());
        cards.push(with_counters(json!({ "node": node.coordinates() }), &counters.card));
        for (port, named) in &counters.links {
            let link = with_counters(json!({ "node": node.coordinates(), "link": LINK_NAMES[*port] }), named);
            text += &format!("{:>9}", link["packets_out"].to_string());
            links.push(link);
        }
    }
    let json = json!({
        "status": status, "simulated_ns": simulated_ns, "counters": { "cards": cards, "links": links },
        "basis": "simulated",
    });
    Report { text: text + "\n", json }
}
