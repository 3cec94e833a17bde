//! The layouts of `toroid_spec` as signal structs.

/// Declares a [`bundle!`](crate::prim::bundle) for each layout. Pass its name to a layout macro of the spec.
#[macro_export]
macro_rules! layout_bundles {
    (type 1) => { Bit };
    (type $bits:literal) => { Bits<$bits> };
    (type ($bits:expr)) => { Bits<{ $bits }> };
    (type $nested:ident) => { $nested };
    ($($(#[doc = $doc:literal])* struct $name:ident {
        $($(#[doc = $field_doc:literal])* $field:ident: $kind:tt,)*
    })*) => {
        bundle! {$(
            $(#[doc = $doc])*
            pub struct $name {
                $($(#[doc = $field_doc])* pub $field: $crate::layout_bundles!(type $kind),)*
            }
        )*}
    };
}
