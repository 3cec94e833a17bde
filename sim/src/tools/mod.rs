//! Finds and runs the outside programs: first among those that `scripts/setup` installed, then on `PATH`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

/// A command for `program`, whose children find the same tools.
pub fn command(program: &str) -> Command {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(".tools").join("bin");
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([installed].into_iter().chain(std::env::split_paths(&inherited)));
    let mut command = Command::new(program);
    command.env("PATH", path.unwrap_or(inherited));
    command
}

/// Runs a command to its end and returns all that it printed. A failure carries the end of that text.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| {
        format!("cannot run `{program}`: run scripts/setup in Toroid's source tree, or put it on PATH")
    })?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let lines: Vec<&str> = text.lines().collect();
    ensure!(
        output.status.success(),
        "`{program}` failed:\n{}",
        lines[lines.len().saturating_sub(60)..].join("\n")
    );
    Ok(text)
}

/// Where what they build is kept.
pub(crate) fn cache() -> Result<PathBuf> {
    let folder = match std::env::var_os("TOROID_CACHE") {
        Some(folder) => PathBuf::from(folder),
        None => {
            dirs::cache_dir().context("no home folder for the build cache: set TOROID_CACHE")?.join("toroid")
        }
    };
    Ok(std::path::absolute(folder)?)
}

/// A name in the cache for what is built from `parts`.
pub(crate) fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    format!("{:x}", hash.finalize())[..24].to_owned()
}
