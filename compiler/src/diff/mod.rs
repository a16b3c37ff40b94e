//! Finds a string that only one of two grammars accepts.
//!
//! Whether two context-free grammars are equal is undecidable, so there are three answers. Equality
//! is proved when the automata behave alike state by state, or when the texts on which they could
//! differ lead to finitely many positions, as they do for regular languages without recursion.

mod heads;
mod machine;
mod search;
#[cfg(test)]
mod tests;

use cfgzip_runtime::format::FIRST_LETTER;
use rustc_hash::FxHashSet;

use self::machine::Machine;
use self::search::Search;
use crate::error::{Error, Findings};
use crate::formats::{self, Context};
use crate::grammar::{Expr, TokenSet};
use crate::limits::{Budget, Limits};
use crate::{CompileOptions, Recognizer, Source};

/// The usual length of a search, which is about a second.
pub(crate) const STEPS: u64 = 50_000_000;

/// What is known of the strings that one grammar accepts and the other does not.
#[derive(Debug, PartialEq)]
pub(crate) enum Answer {
    Witness(Vec<u8>),
    /// It is proved that there is none.
    None,
    /// There is none shorter than this many bytes, and the search found no longer one.
    NoneFound {
        exhaustive_below: usize,
    },
}

pub(crate) struct Difference {
    pub lost: Answer,
    pub gained: Answer,
    /// How many pairs of positions were compared.
    pub positions: usize,
}

pub(crate) fn compare(
    [old, new]: [&Recognizer; 2],
    steps: u64,
    options: &CompileOptions,
) -> Result<Difference, Error> {
    let budget = options.budget();
    let machine = Machine::new(
        [&old.automaton(), &new.automaton()],
        have_same_letters(old, new, &budget),
        &budget,
    )?;
    let limits = Limits { work: steps, ..options.limits.clone() };
    let budget = Budget::new(&limits, options.deadline, &options.cancel);
    let mut search = Search::new([old, new], &machine, &budget);
    search.run();
    let [lost, gained] =
        [0, 1].map(|side| match (search.witnesses[side].take(), search.searched_below[side]) {
            (Some(witness), _) => Answer::Witness(witness),
            (None, usize::MAX) => Answer::None,
            (None, exhaustive_below) => Answer::NoneFound { exhaustive_below },
        });
    Ok(Difference { lost, gained, positions: search.visits })
}

/// Without a vocabulary, all the token terminals of a grammar that have no spelling are one letter.
/// Two grammars' letters are surely the same only if each is the same single terminal, or if the
/// grammars are the same text, read with the same options.
fn have_same_letters(old: &Recognizer, new: &Recognizer, budget: &Budget) -> bool {
    let terminals = |recognizer: &Recognizer| {
        let manifest = Some(recognizer.manifest())
            .filter(|_| recognizer.automaton().symbol_count > FIRST_LETTER)?;
        let (source, options) = (&Source::new("", &manifest.source), &manifest.options().ok()?);
        let findings = &mut Findings::default();
        let grammar =
            formats::parse(&mut Context { source, options, budget, findings, vocabulary: None })
                .ok()?;
        let unspelled = grammar.exprs.into_iter().filter_map(|expr| match expr {
            Expr::Token(it)
                if it.negated || matches!(it.tokens, TokenSet::Ids(_) | TokenSet::Union(_)) =>
            {
                Some((it.negated, it.tokens))
            }
            _ => None,
        });
        findings.errors.is_empty().then(|| unspelled.collect::<FxHashSet<_>>())
    };
    terminals(old).is_some_and(|ours| {
        let [before, after] = [old, new].map(Recognizer::manifest);
        let is_same =
            before.source == after.source && before.options().ok() == after.options().ok();
        (ours.len() == 1 || is_same) && terminals(new) == Some(ours)
    })
}
