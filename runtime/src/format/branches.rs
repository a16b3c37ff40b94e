//! The parts of rows that depend on a register.
//!
//! A *test* is what a token asks of the register that it finds: that its actions are allowed, and
//! that a guard holds after them. A *branch* is a row that counts only if its test passes.

use bytemuck::{Pod, Zeroable};

use super::arrays::{Reader, write};
use super::register::{Action, Bounds, Guard, LENGTH, Word};
use super::{Row, are_offsets, require};
use crate::LoadError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Branch {
    pub kind: u32,
    pub number: u32,
    pub row: u32,
}

impl Branch {
    /// The row counts if test `number` passes.
    pub const TESTED: u32 = 0;
    /// The union of all later branches. It stands for them if no character is owed, and `number`
    /// more may come.
    pub const AMPLE: u32 = 1;
    /// The row never counts. It has the classes in which some tokens may repeat an item that they
    /// begin, or use up the last one.
    pub const DOUBTED: u32 = 2;

    /// Whether an [`AMPLE`](Self::AMPLE) branch counts.
    #[inline]
    pub(crate) fn is_ample(self, register: &[Word]) -> bool {
        let length = Bounds::read(register, LENGTH);
        length.min == 0 && length.max >= self.number.into()
    }
}

/// A test's actions end where the next test's begin.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Test {
    pub first_action: u32,
    pub guard: Guard,
}

/// All are empty if no module has a register. Otherwise `starts`, which has each row's first
/// branch, and `tests` each end with an entry that only closes the last range.
#[derive(Clone, Copy, Debug, Default)]
pub struct Branches<'a> {
    pub starts: &'a [u32],
    pub list: &'a [Branch],
    pub tests: &'a [Test],
    pub actions: &'a [Action],
}

impl<'a> Branches<'a> {
    pub(super) fn write(&self, out: &mut dyn FnMut(&[u8])) {
        write(out, self.starts);
        write(out, self.list);
        write(out, self.tests);
        write(out, self.actions);
    }

    pub(super) fn read(
        reader: &mut Reader<'a>,
        rows: &[Row],
        pool: &[Word],
    ) -> Result<Self, LoadError> {
        let this = Self {
            starts: reader.array("branches")?,
            list: reader.array("branches")?,
            tests: reader.array("tests")?,
            actions: reader.array("tests")?,
        };
        require(this.starts.len() == rows.len(), "branches")?;
        require(are_offsets(this.starts.iter().copied(), this.list.len()), "branches")?;
        let first_actions = this.tests.iter().map(|test| test.first_action);
        require(are_offsets(first_actions, this.actions.len()), "tests")?;
        require(this.tests.iter().all(|test| test.guard.fits(pool)), "tests")?;
        require(this.actions.iter().all(|action| action.fits(pool)), "tests")?;
        let rows = &rows[..rows.len().saturating_sub(1)];
        for (row, id) in rows.iter().zip(0..) {
            let fits = |branch: &Branch| {
                rows.get(branch.row as usize).is_some_and(|part| part.items <= row.items)
                    && match branch.kind {
                        Branch::TESTED => (branch.number as usize) < this.tests.len() - 1,
                        kind => kind <= Branch::DOUBTED,
                    }
            };
            require(this.of(id).iter().all(fits), "branches")?;
        }
        Ok(this)
    }

    #[inline]
    pub fn of(&self, row: u32) -> &'a [Branch] {
        match self.starts.get(row as usize..row as usize + 2) {
            Some(bounds) => &self.list[bounds[0] as usize..bounds[1] as usize],
            None => &[],
        }
    }

    /// The number of the first of those.
    #[inline]
    pub(crate) fn first_of(&self, row: u32) -> usize {
        self.starts.get(row as usize).map_or(0, |&first| first as usize)
    }

    /// A test's actions, and the guard after them.
    #[inline]
    fn test(&self, test: u32) -> (&'a [Action], Guard) {
        let (own, next) = (self.tests[test as usize], self.tests[test as usize + 1]);
        (&self.actions[own.first_action as usize..next.first_action as usize], own.guard)
    }

    /// The guard of a test that takes no action.
    #[inline]
    pub(crate) fn lone_guard(&self, test: u32) -> Option<Guard> {
        let (actions, guard) = self.test(test);
        actions.is_empty().then_some(guard)
    }

    /// `scratch` is at least as long as `register`.
    #[inline]
    pub(crate) fn passes(
        &self,
        test: u32,
        pool: &[Word],
        register: &[Word],
        scratch: &mut [Word],
    ) -> bool {
        let (actions, guard) = self.test(test);
        if actions.is_empty() {
            return guard.holds(pool, register);
        }
        let changed = &mut scratch[..register.len()];
        changed.copy_from_slice(register);
        actions.iter().all(|action| action.apply(pool, changed)) && guard.holds(pool, changed)
    }
}
