//! Fetching the memory of a batch's next steps before they are taken.
//!
//! When each row has a grammar of its own, a step mostly waits for memory: a chain of reads, each
//! of which gives the address of the next. So the chains of several rows are followed side by
//! side: each loop here reads what the one before has fetched. None changes what a matcher allows.

use core::mem::offset_of;

use super::layout::Parts;
use super::store::{BOTTOM, HEADER, Pair, RecordId};
use super::{Matcher, Memory, Progress, mask};
use crate::cpu::{self, prefetch, prefetch_start};

const ROWS: usize = 16;
/// A record with one pair, and a frame with a short register.
const RECORD_BYTES: usize = 4 * (HEADER + 2);
const FRAME_BYTES: usize = 64;

/// A row whose step the matcher's visits do not have.
#[derive(Clone, Copy)]
struct Unknown {
    row: usize,
    /// Most positions have no other head.
    state: u32,
    below: RecordId,
    /// What [`Stepper::key_of`](super::step::Stepper::key_of) gives for its token.
    key: (u32, u32),
}

const NO_ROW: Unknown = Unknown { row: 0, state: 0, below: BOTTOM, key: (0, 0) };

#[doc(hidden)]
impl<M: Memory> Matcher<M> {
    /// The most rows to fetch for at once: their cache lines fit in the first-level cache.
    pub const PREFETCH_ROWS: usize = ROWS;

    /// Fetches what [`fill_bitmask`](Self::fill_bitmask) reads.
    pub fn prefetch_bitmasks<T>(rows: &mut [(&mut Self, T)]) {
        rows.iter().for_each(|(row, _)| row.prefetch_fields());
        for (row, _) in rows.iter_mut() {
            let (position, Parts { visits, stepper, .. }) = (row.progress.position, row.parts().0);
            prefetch(visits.slot(position));
            prefetch_start(&stepper.store.words[position.0 as usize], RECORD_BYTES);
            stepper.tables.prefetch_for_write();
        }
        let (mut unknown, mut count) = ([NO_ROW; ROWS], 0);
        for (at, (row, _)) in rows.iter_mut().enumerate() {
            let position = row.progress.position;
            let Parts { visits, patches, stepper, .. } = row.parts().0;
            if let Some(patch) = visits.patch(position) {
                prefetch(patches.flips(patch));
            } else if let Some(&Pair(state, below)) = stepper.store.heads(position).first() {
                let tables = stepper.tables;
                prefetch(&tables.derived);
                prefetch(&tables.core.spellings.starts);
                prefetch(&tables.core.automaton.registers.pool);
                tables.expander.prefetch_for_sparse();
                prefetch_start(&stepper.store.words[below.0 as usize], FRAME_BYTES);
                (unknown[count], count) = (Unknown { row: at, state, below, ..NO_ROW }, count + 1);
            }
        }
        Self::prefetch_masks(rows, &unknown[..count]);
    }

    #[inline(always)]
    fn prefetch_masks<T>(rows: &mut [(&mut Self, T)], unknown: &[Unknown]) {
        for &Unknown { row, state, below, .. } in unknown {
            let row = &mut rows[row].0;
            let (position, Parts { masks, stepper, .. }) = (row.progress.position, row.parts().0);
            let (key, classes) = masks.slot(stepper.tables, position);
            prefetch_start(key, size_of_val(key) + size_of_val(classes));
            prefetch(&stepper.tables.derived.states[state as usize]);
            let node = stepper.store.node_of(below);
            prefetch_start(&stepper.store.words[node.0 as usize], RECORD_BYTES);
        }
        let table_rows = unknown.iter().map(|it| {
            let derived = &rows[it.row].0.tables().derived;
            (derived, derived.states[it.state as usize].row)
        });
        table_rows.clone().for_each(|(derived, row)| derived.prefetch_row(row));
        table_rows.clone().for_each(|(derived, row)| derived.prefetch_sets(row));
        table_rows.for_each(|(derived, row)| derived.prefetch_items(row));
        for it in unknown {
            let row = &mut rows[it.row].0;
            let position = row.progress.position;
            let Parts { masks, patches, mut stepper, .. } = row.parts().0;
            let mask = mask::mask_at(stepper.tables, &mut stepper.store, masks, &[], position);
            let (classes, expander) = (mask.classes(), &stepper.tables.expander);
            patches.words.get(*patches.used as usize).map(prefetch);
            cpu::widened(
                #[inline(always)]
                || match expander.is_sparse(classes) {
                    true => expander.prefetch_sparse(classes),
                    false => prefetch(patches.index),
                },
            );
        }
    }

    /// Fetches what [`accept`](Self::accept) reads for each row's token.
    pub fn prefetch_accepts(rows: &mut [(&mut Self, u32)]) {
        rows.iter().for_each(|(row, _)| row.prefetch_fields());
        for (row, _) in rows.iter_mut() {
            let Progress { position, history_next, .. } = row.progress;
            let Parts { visits, history, .. } = row.parts().0;
            prefetch(visits.slot(position));
            history.get(history_next).map(prefetch);
        }
        let (mut unknown, mut count) = ([NO_ROW; ROWS], 0);
        for (at, (row, token)) in rows.iter_mut().enumerate() {
            let (position, Parts { visits, stepper, .. }) = (row.progress.position, row.parts().0);
            if visits.next(position, *token).is_none() {
                prefetch(&stepper.tables.core);
                prefetch(&stepper.tables.derived.firsts);
                prefetch_start(&stepper.store.words[position.0 as usize], RECORD_BYTES);
                (unknown[count].row, count) = (at, count + 1);
            }
        }
        Self::prefetch_steps(rows, &mut unknown[..count]);
    }

    #[inline(always)]
    fn prefetch_steps(rows: &mut [(&mut Self, u32)], unknown: &mut [Unknown]) {
        for it in unknown.iter_mut() {
            let (row, token) = &rows[it.row];
            row.tables().core.token_classes.prefetch(*token);
            if let Some(&Pair(state, below)) = row.heads(row.progress.position).first() {
                prefetch_start(&row.records()[below.0 as usize], FRAME_BYTES);
                prefetch(&row.tables().core.automaton.states[state as usize..][..2]);
                it.state = state;
            }
        }
        for (row, token) in unknown.iter().map(|it| &rows[it.row]) {
            row.tables().core.token_classes.prefetch_exceptions(*token);
        }
        for it in unknown.iter_mut() {
            let (row, token) = &mut rows[it.row];
            let (position, stepper) = (row.progress.position, row.parts().0.stepper);
            it.key = stepper.key_of(*token);
            prefetch(&stepper.tables.core.classes[it.key.0 as usize..][..2]);
            prefetch(stepper.steps.slot([position.0, it.key.1]));
        }
        for &mut Unknown { row, state, key: (class, key), .. } in unknown {
            let row = &mut rows[row].0;
            let (position, stepper) = (row.progress.position, row.parts().0.stepper);
            if stepper.recall(position, key).is_none() {
                let (core, store) = (&stepper.tables.core, stepper.store);
                core.bytes_of(class).first().map(prefetch);
                core.automaton.edges_of(state).first().map(prefetch);
                core.automaton.calls_of(state).first().map(prefetch);
                core.automaton.registers.states.get(state as usize).map(prefetch);
                store.words.get(*store.used + HEADER).map(prefetch);
            }
        }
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
