//! The effect of every token.
//!
//! What a token does from one state does not depend on the others. So threads share the states
//! out, each with effects of its own, and a token's effect is put together from their parts.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cfgzip_runtime::format::{Automaton, FIRST_LETTER, NO_LETTER};

use super::effects::{DEAD, Effects, LEAF_STATES};
use super::reach::Reach;
use crate::error::Error;
use crate::limits::Budget;
use crate::vocabulary::Trie;

/// Each share walks the whole vocabulary, which fewer states than this are not worth.
const MIN_SHARE_STATES: u32 = 128;
/// Shares differ much in cost, so each thread takes several.
const SHARES_PER_THREAD: u32 = 4;
const MAX_THREADS: usize = 16;

/// The effects of all tokens on one share of the states, read as bytes or as letters.
pub(crate) struct Column {
    pub as_letters: bool,
    first_state: u32,
    /// The index of the [`Effects`] that the ids are from.
    pub owner: usize,
    pub of_token: Vec<u32>,
}

pub(crate) struct Survey<'a> {
    pub effects: Vec<Effects<'a>>,
    /// Bytes before letters, and each in the order of the states.
    pub columns: Vec<Column>,
}

pub(crate) struct Tokens<'t> {
    pub trie: &'t Trie,
    /// Each token's letter, or nothing.
    pub letters: &'t [u32],
}

impl<'a> Survey<'a> {
    pub fn new(
        automaton: Automaton<'a>,
        reach: &'a Reach,
        tokens: &Tokens<'_>,
        threads: usize,
        budget: &'a Budget,
    ) -> Result<Self, Error> {
        let states = automaton.state_count() as u32;
        let threads = threads.min(MAX_THREADS).min((states / MIN_SHARE_STATES) as usize).max(1);
        let share = match threads as u32 {
            1 => states,
            many => (states / (many * SHARES_PER_THREAD)).max(MIN_SHARE_STATES),
        };
        let share = share.next_multiple_of(LEAF_STATES);
        // The innermost modules are last and cost most, so their shares are taken first.
        let shares_left = AtomicU32::new(states.div_ceil(share));
        let work = |owner| {
            let (mut effects, mut columns) = (Effects::new(automaton, reach, budget), Vec::new());
            while let Ok(left) = shares_left.try_update(Relaxed, Relaxed, |n| n.checked_sub(1)) {
                let share = (left - 1) * share..states.min(left * share);
                columns.extend(survey_share(&mut effects, share, tokens, owner)?);
            }
            Ok((effects, columns))
        };
        let results: Vec<Result<_, Error>> = std::thread::scope(|scope| {
            // If the system has no thread to spare, the others do its part.
            let spawn =
                |owner| std::thread::Builder::new().spawn_scoped(scope, move || work(owner)).ok();
            let helpers: Vec<_> = (1..threads).map_while(spawn).collect();
            let joined =
                helpers.into_iter().map(|helper| helper.join().expect("surveys do not panic"));
            [work(0)].into_iter().chain(joined).collect()
        });
        let (effects, columns): (_, Vec<Vec<_>>) = results.into_iter().collect::<Result<_, _>>()?;
        let mut columns: Vec<Column> = columns.into_iter().flatten().collect();
        columns.sort_by_key(|column| (column.as_letters, column.first_state));
        Ok(Self { effects, columns })
    }

    /// Whether `token` survives anywhere when it is read as a letter, or as bytes.
    pub fn survives(&self, token: u32, as_letter: bool) -> bool {
        let mut columns = self.columns.iter().filter(|column| column.as_letters == as_letter);
        columns.any(|column| column.of_token[token as usize] != DEAD)
    }
}

fn survey_share(
    effects: &mut Effects<'_>,
    states: Range<u32>,
    Tokens { trie, letters }: &Tokens<'_>,
    owner: usize,
) -> Result<Vec<Column>, Error> {
    let column =
        |as_letters, of_token| Column { as_letters, first_state: states.start, owner, of_token };
    let identity = effects.identity_within(states.clone());
    let of_node = &mut effects.of_nodes(trie, identity)?[..];
    // A token without bytes cannot be read as text.
    of_node[0] = DEAD;
    let mut columns =
        vec![column(false, trie.nodes.iter().map(move |&node| of_node[node as usize]).collect())];

    if let Some(&last) = letters.iter().max().filter(|&&last| last != NO_LETTER) {
        let mut of_letter = vec![DEAD; FIRST_LETTER as usize];
        for letter in FIRST_LETTER..=last {
            of_letter.push(effects.step(identity, letter)?);
        }
        columns
            .push(column(true, letters.iter().map(|&letter| of_letter[letter as usize]).collect()));
    }
    Ok(columns)
}
