//! The artifact's layout, which `docs/artifact-format.md` specifies.
//!
//! This module is how the compiler writes what the runtime reads. It is not a stable API.

mod arrays;
mod automaton;
mod branches;
mod container;
mod core_part;
mod derived;
mod marks;
pub mod register;
mod row;
mod sketch;
mod spellings;
mod token_classes;
mod unpack;

pub use automaton::{Automaton, Call, Edge, State};
pub use branches::{Branch, Branches, Test};
pub use container::{Container, FORMAT_VERSION, Header, MAGIC, Part, seal};
pub use core_part::{Class, Core, NO_LETTER};
pub use derived::{DERIVED_VERSION, Derived, ModuleInfo, Return, StateInfo};
pub use marks::{MAX_MARKS_IN_A_ROW, MAX_MARKS_OF_STATE, Mark, Marked, Registers, Setup};
pub use row::{Block, Row, Set};
pub use sketch::{MAX_BASES, Sketch, Sketcher};
pub use spellings::Spellings;
pub use token_classes::{BUCKET_TOKENS, Grouped, Groups, TokenClasses, base_stride};
pub use unpack::Unpacker;

pub use crate::bits::{
    all_below, contains, insert, insert_all, members, ones, wide_ones, words_for,
};

use crate::LoadError;

/// Symbols below this are bytes. The others are letters, each standing for a set of tokens.
pub const FIRST_LETTER: u32 = 256;

/// A rule of the format that `table` must keep.
fn require(holds: bool, table: &'static str) -> Result<(), LoadError> {
    if holds { Ok(()) } else { Err(LoadError::Damaged(table)) }
}

/// Whether `offsets` go from 0 to `end` and never fall, so that neighbours bound valid ranges.
fn are_offsets(mut offsets: impl Iterator<Item = u32>, end: usize) -> bool {
    offsets.next() == Some(0)
        && offsets.try_fold(0, |last, next| (last <= next).then_some(next))
            == u32::try_from(end).ok()
}
