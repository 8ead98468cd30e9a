//! What instantiating something takes.

use wasmparser::{ElementItems, ElementKind, Parser, Payload};

use super::ModuleError;
use crate::memory::{TABLE_ELEMENT_BYTES, TABLE_ELEMENTS_MAX};

const INSTANCES_MAX: u64 = 256;
const MEMORIES_MAX: u64 = 16;
const TABLES_MAX: u64 = 32;

const PAGE_BYTES: u64 = 64 << 10;

/// What wasmtime keeps in an instance for each function, import, global and passive element.
const RECORD_BYTES: u64 = 32;

/// So much bookkeeping is not charged. It covers ordinary programs, whose peak memory is then just
/// what they can see themselves.
const BOOKKEEPING_FREE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub instances: u64,
    pub memories: u64,
    pub tables: u64,
    /// The first sizes of its memories and tables.
    pub memory_bytes: u64,
    bookkeeping_bytes: u64,
}

impl Footprint {
    pub fn of_empty_instance() -> Self {
        Self { instances: 1, ..Self::default() }
    }

    pub fn of_module(binary: &[u8]) -> Result<Self, ModuleError> {
        let mut footprint = Self::of_empty_instance();
        for payload in Parser::new(0).parse_all(binary) {
            footprint.add_section(payload?)?;
        }
        Ok(footprint)
    }

    /// Counts one section of a core module.
    pub fn add_section(&mut self, section: Payload<'_>) -> Result<(), ModuleError> {
        let mut records = 0;
        match section {
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.memories += 1;
                    self.memory_bytes += memory?.initial * PAGE_BYTES;
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let elements = table?.ty.initial;
                    at_most(TABLE_ELEMENTS_MAX as u64, elements, "elements in a table")?;
                    self.tables += 1;
                    self.memory_bytes += elements * TABLE_ELEMENT_BYTES;
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    records += u64::from(match (segment.kind, segment.items) {
                        (ElementKind::Passive, ElementItems::Functions(items)) => items.count(),
                        (ElementKind::Passive, ElementItems::Expressions(_, items)) => {
                            items.count()
                        }
                        _ => 0,
                    });
                }
            }
            Payload::FunctionSection(functions) => records = functions.count().into(),
            Payload::GlobalSection(globals) => records = globals.count().into(),
            Payload::ImportSection(imports) => records = imports.count().into(),
            Payload::TagSection(tags) => records = tags.count().into(),
            _ => {}
        }
        self.bookkeeping_bytes += records * RECORD_BYTES;
        Ok(())
    }

    /// Applies `join` to each pair of fields.
    #[cfg(feature = "components")]
    pub fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            instances: join(self.instances, other.instances),
            memories: join(self.memories, other.memories),
            tables: join(self.tables, other.tables),
            memory_bytes: join(self.memory_bytes, other.memory_bytes),
            bookkeeping_bytes: join(self.bookkeeping_bytes, other.bookkeeping_bytes),
        }
    }

    pub fn charged_bookkeeping(&self) -> u64 {
        self.bookkeeping_bytes.saturating_sub(BOOKKEEPING_FREE_BYTES)
    }

    pub fn check(&self) -> Result<(), ModuleError> {
        at_most(INSTANCES_MAX, self.instances, "instances")?;
        at_most(MEMORIES_MAX, self.memories, "memories")?;
        at_most(TABLES_MAX, self.tables, "tables")
    }
}

fn at_most(limit: u64, count: u64, what: &'static str) -> Result<(), ModuleError> {
    if count <= limit { Ok(()) } else { Err(ModuleError::TooMany { what, limit }) }
}
