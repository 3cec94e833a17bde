//! The layouts of registers, descriptors and RDMA packets, from `toroid_spec`.

use super::*;

toroid_spec::bar_layouts!(crate::layout_bundles);
toroid_spec::cpu_layouts!(crate::layout_bundles);
toroid_spec::rdma_layouts!(crate::layout_bundles);

bundle! {
    /// One link's bits of `LinkSummary`.
    pub struct LinkSigns {
        pub open: Bit,
        pub mail: Bit,
        pub sending: Bit,
        pub idle: Bit,
    }
}
