//! The derived part: tables that make masks fast, and that can be rebuilt from the core alone.
//!
//! A *condition* of a module is a question about the stack below it, such as "can it go on with
//! `);`?". A *row* maps the conditions that hold to a set of items. A state's row gives token
//! classes. The row of a module's return state gives that module's conditions.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::arrays::{Reader, write};
use super::register::Word;
use super::{Block, Branch, Branches, Core, Header, Row, Set, are_offsets, require};
use crate::LoadError;
use crate::bits::{self, words_for};

/// Changes whenever this part's layout or meaning does for some core.
pub const DERIVED_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct StateInfo {
    pub module: u32,
    pub row: u32,
}

/// A module's returns end where the next module's begin.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ModuleInfo {
    pub conditions: u32,
    pub first_return: u32,
}

/// A state that a module can return to. A module's returns are sorted by state.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Return {
    pub state: u32,
    pub row: u32,
}

/// `modules` and `rows` each end with an entry that only closes the last range.
#[derive(Clone, Copy, Debug)]
pub struct Derived<'a> {
    pub states: &'a [StateInfo],
    pub modules: &'a [ModuleInfo],
    pub returns: &'a [Return],
    /// For each module, the bitset of the symbols that it can start with.
    pub firsts: &'a [u32],
    pub rows: &'a [Row],
    pub blocks: &'a [Block],
    pub sets: &'a [Set],
    pub words: &'a [u32],
    /// Class bitsets that masks are often near, the most useful first.
    pub bases: &'a [u32],
    pub branches: Branches<'a>,
    /// For each of the first rows, a row that counts as a part of it and that others share. Row 0,
    /// which allows nothing, stands for none.
    pub includes: &'a [u32],
}

impl<'a> Derived<'a> {
    pub fn write(&self, out: &mut dyn FnMut(&[u8])) {
        write(out, self.states);
        write(out, self.modules);
        write(out, self.returns);
        write(out, self.firsts);
        write(out, self.rows);
        write(out, self.blocks);
        write(out, self.sets);
        write(out, self.words);
        write(out, self.bases);
        if !self.branches.starts.is_empty() {
            self.branches.write(out);
        }
        if !self.includes.is_empty() {
            write(out, self.includes);
        }
    }

    /// Borrows the tables from `bytes`, after checking every offset and index in them.
    pub fn read(bytes: &'a [u8], header: &Header, core: &Core<'_>) -> Result<Self, LoadError> {
        let mut reader = Reader(bytes);
        let mut derived = Self {
            states: reader.array("state rows")?,
            modules: reader.array("conditions")?,
            returns: reader.array("return rows")?,
            firsts: reader.array("first symbols")?,
            rows: reader.array("rows")?,
            blocks: reader.array("rows")?,
            sets: reader.array("sets")?,
            words: reader.array("sets")?,
            bases: reader.array("bases")?,
            branches: Branches::default(),
            includes: &[],
        };
        let registers = &core.automaton.registers;
        if !registers.is_empty() {
            derived.branches = Branches::read(&mut reader, derived.rows, registers.pool)?;
        }
        if !reader.0.is_empty() {
            derived.includes = reader.array("rows")?;
        }
        require(reader.0.is_empty(), "derived part")?;
        derived.validate_rows()?;
        derived.validate_uses(core)?;
        let words = words_for(core.class_count());
        let expected = words.checked_mul(header.base_count as usize);
        require(Some(derived.bases.len()) == expected, "bases")?;
        let fits = |base| bits::all_below(base, header.class_count);
        require(derived.bases.chunks(words).all(fits), "bases")?;
        Ok(derived)
    }

    fn validate_rows(&self) -> Result<(), LoadError> {
        require(are_offsets(self.rows.iter().map(|r| r.first_set), self.sets.len()), "rows")?;
        require(are_offsets(self.rows.iter().map(|r| r.first_block), self.blocks.len()), "rows")?;
        // Sets follow each other, so checking them all reads each word once.
        let mut end = 0;
        for (row, id) in self.rows[..self.rows.len() - 1].iter().zip(0..) {
            let (sets, blocks) = (&self.sets[self.sets_of(id)], self.blocks_of(id));
            let conditions: usize = blocks.iter().map(|b| b.bits.count_ones() as usize).sum();
            require(sets.len() == 1 + conditions, "rows")?;
            for set in sets {
                let len = (set.len & !Set::DENSE) as usize;
                require(set.start as usize == end && len <= self.words.len() - end, "sets")?;
                let words = &self.words[end..end + len];
                end += len;
                let fits = match set.len & Set::DENSE {
                    0 => words.iter().all(|&item| item < row.items),
                    _ => bits::all_below(words, row.items),
                };
                require(fits, "sets")?;
            }
        }
        Ok(())
    }

    fn validate_uses(&self, core: &Core<'_>) -> Result<(), LoadError> {
        let rows = &self.rows[..self.rows.len() - 1];
        let fits = |row: u32, items: u32| rows.get(row as usize).is_some_and(|r| r.items <= items);
        let mut includes = self.includes.iter().zip(rows);
        require(includes.all(|(&part, row)| fits(part, row.items)), "rows")?;
        let first_words = words_for(core.automaton.symbol_count as usize)
            .checked_mul(core.automaton.module_count());
        require(Some(self.firsts.len()) == first_words, "first symbols")?;
        require(self.states.len() == core.automaton.state_count(), "state rows")?;
        require(self.modules.len() == core.automaton.modules.len(), "conditions")?;
        let first_returns = self.modules.iter().map(|module| module.first_return);
        require(are_offsets(first_returns, self.returns.len()), "return rows")?;
        // Each condition is an item of some row, which bounds the memory of a stack node.
        let is_bounded =
            |info: &ModuleInfo| words_for(info.conditions as usize) <= self.words.len();
        require(self.modules.iter().all(is_bounded), "conditions")?;
        for module in 0..core.automaton.module_count() as u32 {
            let conditions = self.modules[module as usize].conditions;
            for state in core.automaton.states_of(module) {
                let info = self.states[state as usize];
                let fits = fits(info.row, core.class_count() as u32);
                require(info.module == module && fits, "state rows")?;
            }
            let returns = self.returns_of(module);
            require(returns.is_sorted_by(|a, b| a.state < b.state), "return rows")?;
            require(returns.iter().all(|entry| fits(entry.row, conditions)), "return rows")?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn blocks_of(&self, row: u32) -> &'a [Block] {
        let bounds = &self.rows[row as usize..row as usize + 2];
        &self.blocks[bounds[0].first_block as usize..bounds[1].first_block as usize]
    }

    /// The numbers of a row's sets.
    #[inline(always)]
    pub(crate) fn sets_of(&self, row: u32) -> Range<usize> {
        let bounds = &self.rows[row as usize..row as usize + 2];
        bounds[0].first_set as usize..bounds[1].first_set as usize
    }

    /// The row that `row` includes.
    #[inline(always)]
    pub(crate) fn part_of(&self, row: u32) -> Option<u32> {
        self.includes.get(row as usize).copied().filter(|&part| part != 0)
    }

    #[inline]
    pub(crate) fn returns_of(&self, module: u32) -> &'a [Return] {
        let bounds = &self.modules[module as usize..module as usize + 2];
        &self.returns[bounds[0].first_return as usize..bounds[1].first_return as usize]
    }

    /// Adds to `out` the items that `row` gives when the conditions in `holding` hold.
    #[inline(always)]
    pub fn apply(&self, row: u32, holding: &[u32], out: &mut [u32]) {
        self.apply_own(row, holding, out);
        if let Some(part) = self.part_of(row) {
            self.apply_own(part, holding, out);
        }
    }

    #[inline(always)]
    fn apply_own(&self, row: u32, holding: &[u32], out: &mut [u32]) {
        let mut first = self.sets_of(row).start;
        self.insert(first, out);
        for block in self.blocks_of(row) {
            let held = holding.get(block.word as usize).map_or(0, |word| word & block.bits);
            for bit in bits::ones(held) {
                self.insert(first + 1 + (block.bits & ((1 << bit) - 1)).count_ones() as usize, out);
            }
            first += block.bits.count_ones() as usize;
        }
    }

    /// Adds what the branches of `row` give for a register. `scratch` is at least as long as that.
    #[inline(never)]
    pub(crate) fn apply_branches(
        &self,
        row: u32,
        pool: &[Word],
        (register, scratch): (&[Word], &mut [Word]),
        holding: &[u32],
        out: &mut [u32],
    ) {
        for branch in self.branches.of(row) {
            let counts = match branch.kind {
                Branch::AMPLE => branch.is_ample(register),
                Branch::TESTED => self.branches.passes(branch.number, pool, register, scratch),
                _ => false,
            };
            if counts {
                self.apply_own(branch.row, holding, out);
                if branch.kind == Branch::AMPLE {
                    break;
                }
            }
        }
    }

    /// The items of `row` that need no condition.
    pub(crate) fn sure_items(&self, row: u32) -> impl Iterator<Item = u32> {
        self.items_of(self.sets_of(row).start)
    }

    #[inline]
    pub(crate) fn items_of(&self, set: usize) -> impl Iterator<Item = u32> {
        let set = self.sets[set];
        let words = &self.words[set.start as usize..][..(set.len & !Set::DENSE) as usize];
        let (listed, dense) =
            if set.len & Set::DENSE == 0 { (words, &[][..]) } else { (&[][..], words) };
        listed.iter().copied().chain(bits::members(dense))
    }

    #[inline(always)]
    pub(crate) fn insert(&self, set: usize, out: &mut [u32]) {
        let set = self.sets[set];
        let words = &self.words[set.start as usize..][..(set.len & !Set::DENSE) as usize];
        match set.len & Set::DENSE {
            0 => words.iter().for_each(|&item| bits::insert(out, item)),
            _ => bits::insert_all(out, words),
        }
    }
}
