//! Fetching the memory of a batch's next steps before they are taken.
//!
//! When each row has a grammar of its own, a step mostly waits for memory: a chain of reads, each
//! of which gives the address of the next. So the chains of several rows are followed side by
//! side: each loop here reads what the one before has fetched. None changes what a matcher allows.

use core::mem::offset_of;

use super::store::{self, BOTTOM, HEADER, Pair};
use super::visits::slot_of;
use super::{Matcher, Memory, Progress};
use crate::cpu::{prefetch, prefetch_start};
use crate::tables::{Form, Kind, Move, Tables};

const ROWS: usize = 32;
const LINE: usize = 64;
/// A record with one pair.
const RECORD_BYTES: usize = 4 * (HEADER + 2);

/// Some of the rows, with what the next loop needs of each. Any after the first [`ROWS`] are lost.
struct Chosen<T> {
    items: [Option<T>; ROWS + 1],
    count: usize,
}

impl<T: Copy> Chosen<T> {
    #[inline(always)]
    fn new() -> Self {
        Self { items: [None; ROWS + 1], count: 0 }
    }

    /// Without a branch, which would often be mispredicted.
    #[inline(always)]
    fn push_if(&mut self, is_chosen: bool, item: T) {
        self.items[self.count.min(ROWS)] = Some(item);
        self.count += usize::from(is_chosen);
    }

    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = T> {
        self.items.iter().take(self.count.min(ROWS)).flatten().copied()
    }
}

#[doc(hidden)]
impl<M: Memory> Matcher<M> {
    /// The most rows to fetch for at once: their cache lines stay in the nearer caches.
    pub const PREFETCH_ROWS: usize = ROWS;

    /// Fetches what [`fill_bitmask`](Self::fill_bitmask) reads.
    pub fn prefetch_bitmasks<T>(rows: &mut [(&mut Self, T)]) {
        rows.iter().for_each(|(row, _)| row.prefetch_fields());
        for (row, _) in rows.iter() {
            prefetch_start(&row.records()[row.progress.position.0 as usize], RECORD_BYTES);
            row.tables().prefetch_for_write();
        }
        let mut heads = [Pair(0, BOTTOM); ROWS];
        for ((row, _), head) in rows.iter().zip(&mut heads) {
            *head = row.first_head();
            row.tables().listings.of_state.get(head.0 as usize).map(prefetch);
        }
        let mut planned = Chosen::new();
        for (at, ((row, _), head)) in rows.iter().zip(heads).enumerate() {
            let listings = &row.tables().listings;
            let Some(&own) = listings.of_state.get(head.0 as usize) else { continue };
            prefetch_start(listings.list(own), LINE);
            planned.push_if(!own.has_tokens(), (at, own));
        }
        for (at, plan) in planned.iter() {
            let row = &mut *rows[at].0;
            let (position, visits) = (row.progress.position, row.parts().0.visits);
            prefetch(&visits[slot_of(visits, position)]);
            prefetch_start(row.tables().listings.list(plan), 2 * LINE);
            prefetch_start(&row.records()[heads[at].1.0 as usize], LINE);
        }
        let mut asking = Chosen::new();
        for (at, plan) in planned.iter() {
            let row = &mut *rows[at].0;
            if let Some(patch) = row.visited() {
                prefetch_start(patch.tokens(row.parts().0.patches.words), 7 * LINE);
                continue;
            }
            let patches = row.parts().0.patches;
            if let Some(room) = patches.words.get(*patches.used as usize) {
                prefetch_start(room, LINE);
            }
            let listings = &row.tables().listings;
            for entry in listings.entries(plan) {
                prefetch_start(listings.list(entry.set()), 1);
            }
            let (records, below) = (row.records(), heads[at].1);
            let node = store::node_of(records, below);
            let caller = store::pairs(records, node).first().copied().unwrap_or(Pair(0, BOTTOM));
            listings.of_return.get(caller.0 as usize).map(prefetch);
            prefetch_start(&records[caller.1.0 as usize], LINE);
            asking.push_if(
                plan.form == Form::PLAN_THAT_ASKS,
                (at, store::kind(records, node), caller),
            );
        }
        for (at, module, Pair(state, below)) in asking.iter() {
            let (listings, records) = (&rows[at].0.tables().listings, rows[at].0.records());
            if let Some(plan) = listings.return_plan(module, state) {
                prefetch_start(listings.list(plan), 2 * LINE);
            }
            prefetch(&records[store::node_of(records, below).0 as usize]);
        }
    }

    /// Fetches what [`accept`](Self::accept) reads for each row's token.
    pub fn prefetch_accepts(rows: &mut [(&mut Self, u32)]) {
        rows.iter().for_each(|(row, _)| row.prefetch_fields());
        for (row, _) in rows.iter_mut() {
            let Progress { position, history_next, layout, used, .. } = row.progress;
            layout.history(row.memory.split().1).get(history_next).map(prefetch);
            row.tables().prefetch_for_read();
            prefetch_start(&row.records()[position.0 as usize], 1);
            row.records().get(used.records + HEADER + 1).map(prefetch);
        }
        let mut scouts = Chosen::new();
        for (row, token) in rows.iter() {
            let (Pair(state, below), tables) = (row.first_head(), row.tables());
            match tables.texts.starts.get(*token as usize) {
                Some(start) => prefetch(start),
                None => tables.core.token_classes.prefetch(*token),
            }
            let below = &row.records()[below.0 as usize..];
            prefetch_start(below, LINE);
            match tables.cards.of_state.get(state as usize) {
                Some(card) => prefetch_start(card, LINE),
                None => prefetch(&tables.core.automaton.states[state as usize..][..2]),
            }
            scouts.push_if(true, (tables, state, *token, below));
        }
        let (mut moving, mut cardless) = (Chosen::new(), Chosen::new());
        for (tables, state, token, below) in scouts.iter() {
            let Some(&card) = tables.cards.of_state.get(state as usize) else {
                cardless.push_if(true, (tables, state, token));
                continue;
            };
            let (bytes, moves) = (tables.texts.of(token), tables.cards.moves_of(card));
            prefetch_start(bytes, 1);
            prefetch_start(moves, LINE);
            let caller = below.get(HEADER).copied().unwrap_or(0);
            moving.push_if(!moves.is_empty(), Scout { tables, bytes, state, caller });
        }
        prefetch_moves(moving);
        prefetch_edges(&cardless);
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

/// Runs ahead of a glide. It knows no register, and of the stack only the first return state.
#[derive(Clone, Copy)]
struct Scout<'t> {
    tables: &'t Tables<'t>,
    bytes: &'t [u8],
    state: u32,
    caller: u32,
}

/// Each scout's moves have been fetched. Few tokens take more than three that leave their states.
fn prefetch_moves(mut scouts: Chosen<Scout<'_>>) {
    let mut events = Chosen::new();
    for _ in 0..3 {
        let mut moved = Chosen::new();
        for scout @ Scout { tables, .. } in scouts.iter() {
            let Some((&byte, rest)) = scout.bytes.split_first() else { continue };
            let next = tables.move_on(scout.state, byte);
            let calls = matches!(next.kind, Kind::Calls | Kind::CallsLast);
            let state = if next.kind == Kind::Returns { scout.caller } else { next.to };
            tables.cards.of_state.get(state as usize).map(prefetch);
            let bytes = if calls { scout.bytes } else { rest };
            moved.push_if(
                (state != scout.state) & !bytes.is_empty(),
                Scout { state, bytes, ..scout },
            );
            events.push_if(calls | (next.kind == Kind::Acts), (tables, next));
        }
        scouts.count = 0;
        for mut scout @ Scout { tables, .. } in moved.iter() {
            scout.state = tables.cards.spell(scout.state, &mut scout.bytes);
            if let Some(&card) = tables.cards.of_state.get(scout.state as usize) {
                prefetch_start(tables.cards.moves_of(card), 1);
                scouts.push_if(!scout.bytes.is_empty(), scout);
            }
        }
    }
    for (tables, _) in events.iter() {
        prefetch(&tables.core.automaton.registers);
        prefetch(&tables.derived.modules);
    }
    for (tables, Move { kind, by, .. }) in events.iter() {
        let registers = &tables.core.automaton.registers;
        if kind == Kind::Acts {
            prefetch(&registers.marks[by as usize]);
        } else {
            prefetch(&tables.derived.modules[by as usize]);
            registers.setups.get(by as usize).map(prefetch);
        }
    }
}

/// Without cards: what each state reads, and the bytes of each token's class.
fn prefetch_edges(rows: &Chosen<(&Tables<'_>, u32, u32)>) {
    for (tables, state, _) in rows.iter() {
        let automaton = &tables.core.automaton;
        prefetch_start(automaton.edges_of(state), 2 * LINE);
        automaton.calls_of(state).first().map(prefetch);
        automaton.registers.states.get(state as usize).map(prefetch);
    }
    let by_class = || rows.iter().filter(|row| row.0.texts.is_empty());
    let classes = || by_class().filter_map(|(it, _, token)| Some((it, it.class_of(token)?)));
    for (tables, class) in classes() {
        prefetch(&tables.core.classes[class as usize]);
    }
    for (tables, class) in classes() {
        tables.core.bytes_of(class).first().map(prefetch);
    }
}
