//! The special tokens that a grammar names. The fingerprint leaves them out, so that an artifact
//! serves every vocabulary that differs only in tokens that it has no use for.

use std::collections::{BTreeMap, BTreeSet};

use cfgzip_runtime::Tables;
use serde::{Deserialize, Serialize};

use crate::error::abridged;
use crate::grammar::{Expr, Grammar, TokenSet};
use crate::vocabulary::Vocabulary;

/// What a grammar's token terminals took from a vocabulary, beyond its text tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NamedTokens {
    /// For each name, the special tokens that are spelled so, which may be none.
    ids: BTreeMap<String, Vec<u32>>,
    /// Every special token, if a negated terminal allows those that are not named.
    all: Option<Vec<u32>>,
}

impl NamedTokens {
    pub fn new(grammar: &Grammar, vocabulary: &Vocabulary) -> Self {
        let Terminals { names, is_negated, .. } = Terminals::of(grammar);
        Self::look_up(names.into_keys(), is_negated, vocabulary)
    }

    fn look_up<'n>(
        names: impl Iterator<Item = &'n str>,
        is_negated: bool,
        vocabulary: &Vocabulary,
    ) -> Self {
        let ids = names.map(|name| (name.to_owned(), Vec::new())).collect();
        let mut named = Self { ids, all: is_negated.then(Vec::new) };
        if named == Self::default() {
            return named;
        }
        for id in (0..vocabulary.size() as u32).filter(|&id| vocabulary.text(id).is_none()) {
            let Some(spelling) = vocabulary.spelling(id) else { continue };
            let ids = str::from_utf8(spelling).ok().and_then(|name| named.ids.get_mut(name));
            ids.into_iter().chain(&mut named.all).for_each(|ids| ids.push(id));
        }
        named
    }

    /// How `vocabulary` differs from the one that these are from.
    pub fn difference(&self, vocabulary: &Vocabulary) -> Option<String> {
        let now =
            Self::look_up(self.ids.keys().map(|name| &**name), self.all.is_some(), vocabulary);
        let show = |ids: &[u32]| match ids {
            [] => "no token".into(),
            [id] => format!("token {id}"),
            _ => abridged(&format!("the tokens {ids:?}")),
        };
        match self.ids.iter().find(|&(name, ids)| now.ids[name] != *ids) {
            Some((name, ids)) => {
                let (before, after) = (show(ids), show(&now.ids[name]));
                Some(format!("`{}` was {before}, and is {after}", abridged(name)))
            }
            None => (self.all != now.all)
                .then(|| "the grammar allows any of them, and they have other ids".into()),
        }
    }
}

/// The same for an artifact of release 0.1.0. Its tables tell which ids its `grammar` singled out,
/// but not which name each had.
pub(super) fn unrecorded_difference(
    grammar: &Grammar,
    tables: &Tables<'_>,
    vocabulary: &Vocabulary,
) -> Option<String> {
    let Terminals { names, ranges, is_negated } = Terminals::of(grammar);
    let mut needed = names.iter().filter(|&(_, &is_needed)| is_needed);
    if let Some((name, _)) = needed.find(|(name, _)| vocabulary.ids_named(name).is_empty()) {
        return Some(format!("`{}` was a token, and is none", abridged(name)));
    }
    let is_named = |id: u32| {
        let name = vocabulary.spelling(id).and_then(|name| str::from_utf8(name).ok());
        name.is_some_and(|name| names.contains_key(name))
            || ranges.iter().any(|&(lo, hi)| (lo..=hi).contains(&id))
    };
    let is_other = |id| vocabulary.text(id).is_none() && !is_named(id);
    let live_class = |id| {
        let class = tables.class_of(id).filter(|&class| class != 0)?;
        Some(&tables.core().classes[class as usize])
    };
    // A token that nothing names is dead, or a negation matches it by the letter of text tokens.
    let ids = 0..tables.vocab_size() as u32;
    let of_text = ids.clone().filter(|&id| vocabulary.text(id).is_some()).filter_map(live_class);
    let letters: BTreeSet<_> = of_text.map(|class| class.letter).collect();
    let mut live = ids.filter(|&id| is_other(id)).filter_map(live_class);
    live.any(|class| !is_negated || is_other(class.token) && !letters.contains(&class.letter))
        .then(|| "the tokens that the grammar names had other ids".into())
}

/// What a grammar's token terminals list.
#[derive(Default)]
struct Terminals<'g> {
    /// Each name, and whether a vocabulary must have it.
    names: BTreeMap<&'g str, bool>,
    ranges: Vec<(u32, u32)>,
    is_negated: bool,
}

impl<'g> Terminals<'g> {
    fn of(grammar: &'g Grammar) -> Self {
        let mut found = Self::default();
        for expr in &grammar.exprs {
            if let Expr::Token(terminal) = expr {
                found.is_negated |= terminal.negated;
                found.add(&terminal.tokens);
            }
        }
        found
    }

    fn add(&mut self, tokens: &'g TokenSet) {
        match tokens {
            TokenSet::Ids(ranges) => self.ranges.extend(ranges),
            TokenSet::Named(name) => _ = self.names.insert(name, true),
            TokenSet::NamedOrText(name) => _ = self.names.entry(name).or_default(),
            TokenSet::Union(sets) => sets.iter().for_each(|set| self.add(set)),
        }
    }
}
