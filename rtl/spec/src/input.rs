//! Reading the files that users write, and the error that says what is wrong with them.

use std::fmt::Display;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::de::DeserializeOwned;

/// The largest configuration or scenario file.
const MAX_TOML_BYTES: u64 = 16 << 20;

/// Bad input from the user, as opposed to a failure of the design or of a tool.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    /// Puts the file or the entry in front of the message.
    pub fn within(self, place: impl Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// Refuses a value outside `allowed`.
pub fn in_range<T: PartialOrd + Display>(
    key: &str,
    value: T,
    allowed: RangeInclusive<T>,
) -> Result<T, BadInput> {
    match allowed.contains(&value) {
        true => Ok(value),
        false => Err(BadInput(format!(
            "`{key}` is {value}, but must be from {} to {}",
            allowed.start(),
            allowed.end()
        ))),
    }
}

/// Refuses a value that is not one of `allowed`.
pub fn one_of<T: PartialEq + Display>(key: &str, value: T, allowed: &[T]) -> Result<T, BadInput> {
    let list = allowed.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
    match allowed.contains(&value) {
        true => Ok(value),
        false => Err(BadInput(format!("`{key}` is {value}, but must be one of {list}"))),
    }
}

/// Reads a file of at most `limit` bytes.
pub fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, BadInput> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| BadInput(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() as u64 > limit {
        return Err(BadInput(format!("{} is larger than {limit} bytes", path.display())));
    }
    Ok(bytes)
}

/// Reads a TOML file in UTF-8. Each error names the file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    let text = String::from_utf8(read_file(path, MAX_TOML_BYTES)?).ok().filter(|text| !text.contains('\0'));
    let text =
        text.ok_or_else(|| BadInput("not UTF-8 text; save it as UTF-8".into()).within(path.display()))?;
    toml::from_str(&text)
        .map_err(|error| BadInput(error.to_string().trim_end().into()).within(path.display()))
}
