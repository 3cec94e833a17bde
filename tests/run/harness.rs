//! Runs commands under `toroid run`, in a folder of their own.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// `build COMPILER FILE OPTIONS...` makes `./program` of a file in the source tree.
const PREAMBLE: &str = r#"build() { compiler=$1 file=$2; shift 2; $compiler -Wall -Wextra -Werror "$TREE/$file" "$@" -o program; }"#;
/// Turns a hang into a failure.
const DEADLINE_S: &str = "600";
const FAULTS: &str = "faults.toml";

pub struct Folder(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    /// Both of the command's streams.
    pub output: String,
    pub json: Value,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Its commands run with these faults.
    pub fn with_faults(text: &str) -> Self {
        let folder = Self::new();
        std::fs::write(folder.path().join(FAULTS), text).unwrap();
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn toroid(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toroid"));
        command.arg("run").current_dir(self.path()).env("TMPDIR", self.path());
        if self.path().join(FAULTS).exists() {
            command.args(["--faults", FAULTS]);
        }
        command.envs([
            ("TREE", env!("CARGO_MANIFEST_DIR")),
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ]);
        command
    }

    pub fn run(&self, torus: &str, command: &[&str]) -> Ran {
        let output = self.toroid().args(["--json", "--torus", torus, "--"]).args(command).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        let lines = text.lines().filter(|line| !line.starts_with("Compiling toroid_nic"));
        Ran {
            status: output.status.code().unwrap(),
            output: lines.flat_map(|line| [line, "\n"]).collect(),
            json: serde_json::from_slice(&output.stdout).expect(&text),
        }
    }

    pub fn script(&self, torus: &str, script: &str) -> Ran {
        self.run(torus, &["timeout", DEADLINE_S, "sh", "-ec", &format!("{PREAMBLE}\n{script}")])
    }
}

impl Ran {
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.output);
        self
    }

    pub fn of_cards(&self, counter: &str) -> Vec<u64> {
        let cards = self.json["counters"]["cards"].as_array().unwrap();
        cards.iter().map(|card| card[counter].as_u64().unwrap()).collect()
    }
}
