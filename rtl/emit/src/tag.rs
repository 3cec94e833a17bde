//! How a block tells the emitter its type and the constants that it names.

use std::marker::PhantomData;

use rust_hdl_core::prelude::{Block, Logic, Probe};

/// A probe sees only names, so a tag speaks through empty namespaces whose names start like this.
pub(crate) const TYPE: &str = "#type ";
pub(crate) const VARIANT: &str = "#variant ";
pub(crate) const CONSTANT: &str = "#constant ";
pub(crate) const STREAM: &str = "#stream";

/// Every block has a field `tag: Tag<Self>`, which names its Verilog module after its Rust type.
pub struct Tag<T> {
    constants: Vec<(&'static str, u64)>,
    variant: Option<String>,
    block: PhantomData<fn() -> T>,
}

impl<T> Default for Tag<T> {
    fn default() -> Self {
        Self::with(&[])
    }
}

impl<T> Tag<T> {
    /// Gives the values of the Rust constants that `update` names. Build the list with [`named!`](crate::named).
    pub fn with(constants: &[(&'static str, u64)]) -> Self {
        Self { constants: constants.to_vec(), variant: None, block: PhantomData }
    }

    /// Adds a suffix to the module's name, for blocks that differ by a run-time parameter.
    pub fn variant(self, suffix: impl ToString) -> Self {
        Self { variant: Some(suffix.to_string()), ..self }
    }
}

/// Lists constants with their names, for [`Tag::with`].
#[macro_export]
macro_rules! named {
    ($($constant:path),* $(,)?) => { &[$((stringify!($constant), $constant as u64)),*] };
}

impl<T> Logic for Tag<T> {
    fn update(&mut self) {}
}

impl<T> Block for Tag<T> {
    fn connect_all(&mut self) {}

    fn update_all(&mut self) {}

    fn has_changed(&self) -> bool {
        false
    }

    fn accept(&self, _name: &str, probe: &mut dyn Probe) {
        let type_name = format!("{TYPE}{}", std::any::type_name::<T>());
        let variant = self.variant.iter().map(|suffix| format!("{VARIANT}{suffix}"));
        let constants = self.constants.iter().map(|(name, value)| format!("{CONSTANT}{value} {name}"));
        for message in [type_name].into_iter().chain(variant).chain(constants) {
            probe.visit_start_namespace(&message, self);
            probe.visit_end_namespace(&message, self);
        }
    }
}
