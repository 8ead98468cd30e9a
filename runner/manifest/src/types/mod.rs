//! The objects, in Kubernetes' JSON shape.
//!
//! They leave out empty fields when serialised, so they need a self-describing format.

/// Declares structs in Kubernetes' JSON shape: camelCase, every field optional, and empty fields
/// left out unless marked `= always`.
macro_rules! api_structs {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$field_meta:meta])* pub $field:ident: $type:ty $(= $always:ident)?,)*
        }
    )*) => {$(
        api_structs!(@fields [$(#[$meta])* pub struct $name] []
            $([$(#[$field_meta])* pub $field: $type] [$($always)?])*);
    )*};
    (@fields [$($head:tt)*] [$($done:tt)*] [$($field:tt)*] [] $($rest:tt)*) => {
        api_structs!(@fields [$($head)*]
            [$($done)* #[serde(skip_serializing_if = "crate::types::is_default")] $($field)*,]
            $($rest)*);
    };
    (@fields [$($head:tt)*] [$($done:tt)*] [$($field:tt)*] [always] $($rest:tt)*) => {
        api_structs!(@fields [$($head)*] [$($done)* $($field)*,] $($rest)*);
    };
    (@fields [$($head:tt)*] [$($done:tt)*]) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
        #[serde(default, rename_all = "camelCase")]
        $($head)* { $($done)* }
    };
}

/// Declares enums that are spelled in JSON as their variants are named.
macro_rules! api_enums {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)* }
    )*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub enum $name { $($(#[$variant_meta])* $variant,)* }

        impl $name {
            /// The value as Kubernetes spells it.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant),)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    )*};
}
pub(crate) use {api_enums, api_structs};

mod container;
mod cron_job;
mod data;
mod job;
mod job_status;
mod meta;
mod object;
mod pod;
mod pod_status;
mod queue;
mod volume;

pub use container::*;
pub use cron_job::*;
pub use data::*;
pub use job::*;
pub use job_status::*;
pub use meta::*;
pub use object::*;
pub use pod::*;
pub use pod_status::*;
pub use queue::*;
pub use volume::*;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
