//! The folder of `--plot`. A benchmark replaces only drawings of Toroid's own there.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::report::bad_input;

/// Each of Toroid's drawings opens with its size and a white page, and says that it is simulated.
fn is_own(path: &Path) -> bool {
    let text = path.is_file().then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    let opening = ["<svg width=\"", "<rect x=\"0\" y=\"0\" width=\""];
    text.lines().zip(opening).filter(|(line, start)| line.starts_with(start)).count() == 2
        && text.contains("simulated")
}

/// Makes the folder, and checks that `NAME.svg` can be drawn for each of `names`, before the long run that does so.
pub fn prepare(folder: &Path, names: &[&str]) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|error| bad_input(format!("`--plot`: cannot create {}: {error}", folder.display())))?;
    let mut paths = names.iter().map(|name| folder.join(format!("{name}.svg")));
    match paths.find(|path| path.symlink_metadata().is_ok() && !is_own(path)) {
        Some(path) => Err(bad_input(format!(
            "`--plot`: {} is not Toroid's: move it, or choose another folder",
            path.display()
        ))),
        None => Ok(()),
    }
}
