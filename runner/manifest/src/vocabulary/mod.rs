//! The small values that every layer of the runner speaks in.

mod digest;
mod expansion;
mod index_set;
pub mod keys;
mod limits;
mod naming;
mod pod_identity;
mod printable;
mod quantity;
mod reason;
mod resources;
mod selector;
mod settings;

pub use digest::*;
pub use expansion::*;
pub use index_set::*;
pub use limits::*;
pub use naming::*;
pub use pod_identity::*;
pub use printable::*;
pub use quantity::*;
pub use reason::*;
pub use resources::*;
pub use selector::*;
pub use settings::*;
