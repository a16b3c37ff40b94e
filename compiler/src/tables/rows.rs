//! Rows. Effects say, for each item, what it does from each state; a row says, for one state,
//! which items it allows. So this is a transposition, done 64 states at a time.

use cfgzip_runtime::format::{self as bits, Block, Branch, Registers, Row, Set};

use super::conditions::{Conditions, NO_CONDITION, SURE};
use super::register_tests::{ALWAYS, DOUBT, Tests};
use crate::classes::effects::LEAF_STATES;
use crate::error::Error;
use crate::intern::{Interner, Lists};
use crate::limits::Budget;

/// The row that allows nothing.
pub(super) const EMPTY_ROW: u32 = 0;
/// A bitset's words are joined this many times as fast as a list's items are set.
const DENSE_SPEED: usize = 4;

/// The rows as the artifact has them. Equal rows are stored once.
#[derive(Default)]
pub(super) struct Rows {
    pub rows: Vec<Row>,
    pub blocks: Vec<Block>,
    pub sets: Vec<Set>,
    pub words: Vec<u32>,
    pub first_branches: Vec<u32>,
    pub branches: Vec<Branch>,
    known: Interner<u32>,
}

/// One state's row while it is gathered.
#[derive(Clone, Default)]
struct Draft {
    /// The nonzero words of the items that need no condition: [word, bits].
    sure: Vec<[u32; 2]>,
    /// [condition, item].
    conditional: Vec<[u32; 2]>,
    /// [test, item, condition], in the order of the items.
    tested: Vec<[u32; 3]>,
}

impl Draft {
    /// The draft of some of `tested`, without their tests.
    fn of<'t>(tested: impl Iterator<Item = &'t [u32; 3]>) -> Self {
        let mut draft = Self::default();
        for &[_, item, condition] in tested {
            match draft.sure.last_mut() {
                _ if condition != NO_CONDITION => draft.conditional.push([condition, item]),
                Some([word, bits]) if *word == item / 32 => *bits |= 1 << (item % 32),
                _ => draft.sure.push([item / 32, 1 << (item % 32)]),
            }
        }
        draft
    }
}

impl Rows {
    pub fn new() -> Self {
        let mut rows = Self::default();
        rows.add(&mut Draft::default(), &[], &mut Vec::new());
        rows
    }

    /// Makes the rows for `items`, each a list of judged leaves, and visits (state, row) for every
    /// state whose row is not empty, in order.
    pub fn transpose<'i>(
        &mut self,
        items: impl Iterator<Item = &'i [u32]>,
        conditions: &Conditions,
        registers: &Registers<'_>,
        budget: &Budget,
        mut visit: impl FnMut(u32, u32),
    ) -> Result<(), Error> {
        let placed = items.zip(0u32..).flat_map(|(leaves, item)| {
            leaves.iter().map(move |&leaf| (conditions.leaf(leaf).0, [item, leaf]))
        });
        let placed: Vec<_> = placed.collect();
        let places = placed.iter().map(|entry| entry.0);
        let (Some(first), Some(last)) = (places.clone().min(), places.max()) else { return Ok(()) };
        let shifted = placed.iter().map(|&(place, entry)| (place - first, entry));
        let by_place = Lists::grouped((last - first + 1) as usize, shifted);

        let mut drafts = vec![Draft::default(); LEAF_STATES as usize];
        let mut key = Vec::new();
        for (entries, place) in by_place.iter().zip(first..).filter(|(list, _)| !list.is_empty()) {
            // A head's own guard holds, so what needs only that needs no test.
            let passed = std::array::from_fn(|at| {
                conditions.tests.only(registers.guard_of(place * LEAF_STATES + at as u32))
            });
            for one_word in entries.chunk_by(|a, b| a[0] / 32 == b[0] / 32) {
                budget.spend(gather(one_word, conditions, &passed, &mut drafts))?;
            }
            for (draft, state) in drafts.iter_mut().zip(place * LEAF_STATES..) {
                let branches =
                    self.branches(&mut draft.tested, &conditions.tests, registers, &mut key);
                if !draft.sure.is_empty() || !draft.conditional.is_empty() || !branches.is_empty() {
                    visit(state, self.add(draft, &branches, &mut key));
                }
            }
            budget.check_memory(self.known.heap_bytes() + size_of_val(&self.words[..]))?;
        }
        Ok(())
    }

    /// Stores a row for each test, and empties `tested`. Those that only want room for characters
    /// come last, the least demanding first, after their union.
    fn branches(
        &mut self,
        tested: &mut Vec<[u32; 3]>,
        tests: &Tests,
        registers: &Registers<'_>,
        key: &mut Vec<u32>,
    ) -> Vec<Branch> {
        if tested.is_empty() {
            return Vec::new();
        }
        let mut by_test = tested.clone();
        by_test.sort_by_key(|entry| entry[0]);
        let (mut branches, mut counting) = (Vec::new(), Vec::new());
        for group in by_test.chunk_by(|a, b| a[0] == b[0]) {
            let (test, row) = (group[0][0], self.add(&mut Draft::of(group.iter()), &[], key));
            let branch = Branch { kind: Branch::TESTED, number: test, row };
            match tests.room_needed(test, registers.pool) {
                _ if test == DOUBT => {
                    branches.insert(0, Branch { kind: Branch::DOUBTED, number: 0, row })
                }
                Some(room) => counting.push((room, branch)),
                None => branches.push(branch),
            }
        }
        if counting.len() > 1 {
            tested
                .retain(|it| counting.binary_search_by_key(&it[0], |(_, own)| own.number).is_ok());
            let row = self.add(&mut Draft::of(tested.iter()), &[], key);
            counting.sort_by_key(|&(room, _)| room);
            branches.push(Branch {
                kind: Branch::AMPLE,
                number: counting[counting.len() - 1].0,
                row,
            });
        }
        branches.extend(counting.into_iter().map(|(_, branch)| branch));
        tested.clear();
        branches
    }

    /// Stores the draft's row and empties the draft.
    fn add(&mut self, draft: &mut Draft, branches: &[Branch], key: &mut Vec<u32>) -> u32 {
        key.clear();
        key.extend([draft.sure.len() as u32, branches.len() as u32]);
        key.extend_from_slice(bytemuck::cast_slice(branches));
        key.extend(draft.sure.as_flattened().iter().chain(draft.conditional.as_flattened()));
        let id = self.known.intern(key);
        if id as usize == self.rows.len() {
            self.push_row(draft, branches);
        }
        draft.sure.clear();
        draft.conditional.clear();
        id
    }

    fn push_row(&mut self, Draft { sure, conditional, .. }: &mut Draft, branches: &[Branch]) {
        let sure_bound = sure.last().map_or(0, |&[word, bits]| 32 * word + bits.ilog2() + 1);
        let items = conditional.last().map_or(sure_bound, |last| sure_bound.max(last[1] + 1));
        self.push_bound(
            branches.iter().map(|it| self.rows[it.row as usize].items).fold(items, u32::max),
        );
        self.branches.extend_from_slice(branches);
        let first_block = self.blocks.len();
        self.push_set(sure.iter().copied());
        conditional.sort_unstable_by_key(|&[condition, item]| {
            u64::from(condition) << 32 | u64::from(item)
        });
        for group in conditional.chunk_by(|a, b| a[0] == b[0]) {
            let (word, bit) = (group[0][0] / 32, 1 << (group[0][0] % 32));
            match self.blocks[first_block..].last_mut() {
                Some(block) if block.word == word => block.bits |= bit,
                _ => self.blocks.push(Block { word, bits: bit }),
            }
            self.push_set(group.iter().map(|&[_, item]| [item / 32, 1 << (item % 32)]));
        }
    }

    /// Starts a row, which also ends the one before.
    pub fn push_bound(&mut self, items: u32) {
        let (first_set, first_block) = (self.sets.len() as u32, self.blocks.len() as u32);
        self.rows.push(Row { first_set, first_block, items });
        self.first_branches.push(self.branches.len() as u32);
    }

    /// `parts` are [word, bits], in order.
    fn push_set(&mut self, parts: impl DoubleEndedIterator<Item = [u32; 2]> + Clone) {
        let start = self.words.len();
        let count: usize = parts.clone().map(|[_, bits]| bits.count_ones() as usize).sum();
        let dense_len = parts.clone().next_back().map_or(0, |[word, _]| word as usize + 1);
        let dense = count > 2 + dense_len / DENSE_SPEED;
        if dense {
            self.words.resize(start + dense_len, 0);
            parts.for_each(|[word, bits]| self.words[start + word as usize] |= bits);
        } else {
            for [word, set] in parts {
                self.words.extend(bits::ones(set).map(|bit| 32 * word + bit));
            }
        }
        let len = (self.words.len() - start) as u32;
        self.sets
            .push(Set { start: start as u32, len: if dense { len | Set::DENSE } else { len } });
    }
}

/// Adds [item, leaf] entries whose items share a word to the drafts, and returns the work done.
fn gather(
    entries: &[[u32; 2]],
    conditions: &Conditions,
    passed: &[u32; LEAF_STATES as usize],
    drafts: &mut [Draft],
) -> usize {
    let mut sure = [0u64; 32];
    let mut work = 8 + entries.len() / 2;
    for &[item, leaf] in entries {
        for entry in conditions.leaf(leaf).1 {
            if entry.outcome == SURE {
                sure[item as usize % 32] |= entry.states;
                continue;
            }
            let any_of = conditions.any_of(entry.outcome);
            for state in bits::wide_ones(entry.states) {
                for &[test, condition] in any_of {
                    if test != ALWAYS && test != passed[state] {
                        drafts[state].tested.push([test, item, condition]);
                    } else if condition == NO_CONDITION {
                        sure[item as usize % 32] |= 1 << state;
                    } else {
                        drafts[state].conditional.push([condition, item]);
                    }
                }
                work += any_of.len();
            }
        }
    }
    let live = sure.iter().fold(0, |live, states| live | states);
    transpose_halves(&mut sure);
    for state in bits::wide_ones(live) {
        drafts[state].sure.push([entries[0][0] / 32, (sure[state % 32] >> (state & 32)) as u32]);
    }
    work
}

/// Transposes the two 32 by 32 bit matrices that are the low and the high halves of `rows`, by
/// swapping ever smaller squares across the diagonal.
fn transpose_halves(rows: &mut [u64; 32]) {
    let mut mask = 0x0000_ffff_0000_ffff_u64;
    for side in [16, 8, 4, 2, 1] {
        for square in rows.chunks_exact_mut(2 * side) {
            let (upper, lower) = square.split_at_mut(side);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let swapped = (*upper >> side ^ *lower) & mask;
                *lower ^= swapped;
                *upper ^= swapped << side;
            }
        }
        mask ^= mask << (side / 2);
    }
}
