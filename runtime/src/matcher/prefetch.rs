//! Fetching the memory of a batch's next steps before they are taken.
//!
//! When each row has a grammar of its own, a step mostly waits for memory: a chain of reads, each
//! of which gives the address of the next. So the chains of several rows are followed side by
//! side: each loop here reads what the one before has fetched. None changes what a matcher allows.

use core::mem::offset_of;

use super::store::{BOTTOM, HEADER, Pair};
use super::visits::slot_of;
use super::{Matcher, Memory, Progress};
use crate::cpu::{prefetch, prefetch_start};
use crate::tables::Tables;

const ROWS: usize = 32;
const LINE: usize = 64;
/// A record with one pair.
const RECORD_BYTES: usize = 4 * (HEADER + 2);

#[doc(hidden)]
impl<M: Memory> Matcher<M> {
    /// The most rows to fetch for at once: their cache lines stay in the nearer caches.
    pub const PREFETCH_ROWS: usize = ROWS;

    /// Fetches what [`fill_bitmask`](Self::fill_bitmask) reads.
    pub fn prefetch_bitmasks<T>(rows: &mut [(&mut Self, T)]) {
        rows.iter().for_each(|(row, _)| row.prefetch_fields());
        for (row, _) in rows.iter_mut() {
            let (position, visits) = (row.progress.position, row.parts().0.visits);
            prefetch(&visits[slot_of(visits, position)]);
            prefetch_start(&row.records()[position.0 as usize], RECORD_BYTES);
            row.tables().prefetch_for_write();
        }
        let mut heads = [Pair(0, BOTTOM); ROWS];
        for ((row, _), head) in rows.iter().zip(&mut heads) {
            *head = row.first_head();
            row.tables().listings.of_state.get(head.0 as usize).map(prefetch);
        }
        let (mut unions, mut count) = ([None; ROWS], 0);
        for ((row, _), Pair(state, below)) in rows.iter_mut().zip(heads) {
            let listings = &row.tables().listings;
            let Some(&own) = listings.of_state.get(state as usize) else { continue };
            if own.is_whole() {
                prefetch_list(listings.list(own));
            } else if let Some(patch) = row.visited() {
                prefetch_list(patch.tokens(row.parts().0.patches.words));
            } else {
                let patches = row.parts().0.patches;
                patches.words.get(*patches.used as usize).map(prefetch);
                let tables = row.tables();
                prefetch_start(tables.listings.list(own), 2 * LINE);
                prefetch(&tables.derived);
                prefetch(&tables.core.automaton.registers.pool);
                prefetch_start(&row.records()[below.0 as usize], LINE);
                (unions[count], count) = (Some((tables, state)), count + 1);
            }
        }
        prefetch_unions(&unions[..count]);
    }

    /// Fetches what [`accept`](Self::accept) reads for each row's token.
    pub fn prefetch_accepts(rows: &mut [(&mut Self, u32)]) {
        rows.iter().for_each(|(row, _)| row.prefetch_fields());
        for (row, _) in rows.iter_mut() {
            let Progress { position, history_next, layout, used, .. } = row.progress;
            layout.history(row.memory.split().1).get(history_next).map(prefetch);
            prefetch(&row.tables().texts.starts);
            prefetch(&row.tables().core.automaton);
            prefetch_start(&row.records()[position.0 as usize], RECORD_BYTES);
            row.records().get(used.records + HEADER).map(prefetch);
        }
        let (mut walks, count) = ([None; ROWS], rows.len().min(ROWS));
        for ((row, token), walk) in rows.iter_mut().zip(&mut walks) {
            let Pair(state, below) = row.first_head();
            prefetch_start(row.parts().0.stepper.store.index, 4 * LINE);
            let (tables, automaton) = (row.tables(), &row.tables().core.automaton);
            match tables.texts.starts.get(*token as usize) {
                Some(start) => prefetch(start),
                None => tables.core.token_classes.prefetch(*token),
            }
            prefetch_start(&row.records()[below.0 as usize], LINE);
            prefetch(&automaton.states[state as usize..][..2]);
            automaton.registers.states.get(state as usize).map(prefetch);
            *walk = Some((tables, state, *token));
        }
        prefetch_walks(&mut walks[..count]);
    }

    /// Most positions have no other.
    #[inline(always)]
    fn first_head(&self) -> Pair {
        self.heads(self.progress.position).first().copied().unwrap_or(Pair(0, BOTTOM))
    }

    #[inline(always)]
    fn prefetch_fields(&self) {
        const FIRST_STOPS: usize = 16;
        prefetch_start(
            self,
            offset_of!(Self, progress) + offset_of!(Progress, stops) + FIRST_STOPS,
        );
    }
}

/// Most lists are short, or as long as those of a string's endings. A loop over the exact length
/// would end in a mispredicted branch.
#[inline(always)]
fn prefetch_list(tokens: &[u32]) {
    match size_of_val(tokens) {
        ..=LINE => prefetch_start(tokens, LINE),
        _ => prefetch_start(tokens, 7 * LINE),
    }
}

/// The sets of each state's row, of the row that it includes, and of its first branch.
fn prefetch_unions(states: &[Option<(&Tables<'_>, u32)>]) {
    let states = states.iter().flatten();
    for &(tables, state) in states.clone() {
        prefetch(&tables.derived.states[state as usize]);
    }
    let rows = states.map(|&(it, state)| (it, &it.derived, it.derived.states[state as usize].row));
    for (_, derived, row) in rows.clone() {
        prefetch(&derived.rows[row as usize..][..2]);
        derived.includes.get(row as usize).map(prefetch);
        derived.branches.starts.get(row as usize).map(prefetch);
    }
    for (tables, derived, row) in rows.clone() {
        prefetch(&tables.listings.of_set[derived.sets_of(row).start]);
        prefetch(&derived.rows[derived.part_of(row).unwrap_or(row) as usize]);
        derived.branches.of(row).first().map(prefetch);
    }
    for (tables, derived, row) in rows {
        if let Some(branch) = derived.branches.of(row).first() {
            derived.branches.tests.get(branch.number as usize).map(prefetch);
            prefetch(&derived.rows[branch.row as usize]);
        }
        if let Some(part) = derived.part_of(row) {
            prefetch(&tables.listings.of_set[derived.sets_of(part)]);
            derived.blocks.get(derived.rows[part as usize].first_block as usize).map(prefetch);
        }
    }
}

/// What the first two bytes of each token read from a state.
fn prefetch_walks(walks: &mut [Option<(&Tables<'_>, u32, u32)>]) {
    for &(tables, state, token) in walks.iter().flatten() {
        let automaton = &tables.core.automaton;
        match tables.texts.of(token).first() {
            Some(byte) => prefetch(byte),
            None => prefetch(&tables.core.classes[tables.class_of(token).unwrap_or(0) as usize]),
        }
        prefetch_start(automaton.edges_of(state), 2 * LINE);
        automaton.calls_of(state).first().map(prefetch);
        prefetch(&tables.derived.firsts);
    }
    for (tables, state, token) in walks.iter_mut().flatten() {
        let automaton = &tables.core.automaton;
        let Some(&byte) = tables.texts.of(*token).first() else {
            tables.core.bytes_of(tables.class_of(*token).unwrap_or(0)).first().map(prefetch);
            continue;
        };
        if let Some(call) = automaton.calls_of(*state).first() {
            prefetch(&tables.first_symbols(call.module)[0]);
            prefetch(&automaton.modules[call.module as usize]);
            prefetch(&tables.derived.modules[call.module as usize]);
            automaton.registers.setups.get(call.module as usize).map(prefetch);
        }
        *state = automaton.next(*state, byte.into()).unwrap_or(*state);
        prefetch_start(&automaton.states[*state as usize], 2 * LINE);
        if let Some(marked) = automaton.registers.states.get(*state as usize) {
            prefetch_start(marked, 2 * LINE);
        }
    }
    for &(tables, state, _) in walks.iter().flatten() {
        let automaton = &tables.core.automaton;
        prefetch_start(automaton.edges_of(state), 2 * LINE);
        automaton.registers.marks_of(state).first().map(prefetch);
        if let Some(marked) = automaton.registers.states.get(state as usize) {
            prefetch(&automaton.registers.guards[marked.guard as usize]);
        }
    }
}
