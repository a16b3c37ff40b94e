//! Token terminals as letters. A letter stands for the tokens that match the same terminals.

use cfgzip_runtime::format::{FIRST_LETTER, NO_LETTER};
use rustc_hash::FxHashMap;

use super::Input;
use crate::error::{Error, ErrorKind, Findings, Warning, nearest_name};
use crate::grammar::{Expr, TokenSet, TokenTerminal};
use crate::intern::Interner;
use crate::vocabulary::Vocabulary;

/// What one token terminal matches.
#[derive(Debug, Default)]
pub(super) struct Meaning {
    pub letters: Vec<u32>,
    pub text: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Letters {
    count: u32,
    /// Empty when the grammar has no token terminal.
    of_token: Vec<u32>,
    /// An index into `meanings` for each terminal, by whether it is negated and its tokens.
    index: FxHashMap<(bool, TokenSet), usize>,
    meanings: Vec<Meaning>,
}

impl Letters {
    pub(super) fn resolve(input: &Input<'_>, findings: &mut Findings) -> Result<Self, Error> {
        let mut letters = Self::default();
        let mut terminals = Vec::new();
        for expr in &input.grammar.exprs {
            if let Expr::Token(terminal) = expr {
                letters.index.entry((terminal.negated, terminal.tokens.clone())).or_insert_with(
                    || {
                        terminals.push(&**terminal);
                        terminals.len() - 1
                    },
                );
            }
        }
        for terminal in &terminals {
            let spelled = input.vocabulary.is_none() && !terminal.negated;
            let text = match &terminal.tokens {
                TokenSet::NamedOrText(name) => Some(name.clone()),
                TokenSet::Named(name) if spelled => Some(name.clone()),
                _ => None,
            };
            let opaque = input.vocabulary.is_none() && text.is_none();
            letters.count |= u32::from(opaque);
            letters
                .meanings
                .push(Meaning { letters: Vec::from_iter(opaque.then_some(FIRST_LETTER)), text });
        }
        if let Some(vocabulary) = input.vocabulary.filter(|_| !terminals.is_empty()) {
            letters.partition(&terminals, vocabulary, input, findings)?;
        }
        Ok(letters)
    }

    /// Sweeps the ids upwards, keeping the terminals that list the current one.
    fn partition(
        &mut self,
        terminals: &[&TokenTerminal],
        vocabulary: &Vocabulary,
        input: &Input<'_>,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        const MOST_UNKNOWN: usize = 100;
        let (mut events, mut unknown) = (Vec::new(), Vec::new());
        for (index, terminal) in terminals.iter().enumerate() {
            let place = || input.source.locate(terminal.span);
            input.budget.spend(vocabulary.size() / 8)?;
            let ranges = listed_ids(&terminal.tokens, vocabulary).unwrap_or_else(|error| {
                unknown.extend((unknown.len() < MOST_UNKNOWN).then(|| error.at(place())));
                Vec::new()
            });
            let listed = |id: &&u32| ranges.iter().any(|&(lo, hi)| (lo..=hi).contains(id));
            if let Some(id) = vocabulary.stop_ids().iter().find(listed)
                && !terminal.negated
            {
                let message = format!("token {id} is a stop id, so this terminal never matches it");
                let warning = Warning::new("stop-token", message).at(place());
                findings.warnings.push(warning.with_help(
                    "a stop id is allowed once the text is complete; leave it out, or stop on other ids",
                ));
            }
            events
                .extend(ranges.iter().flat_map(|&(lo, hi)| [(lo, index, 1), (hi + 1, index, -1)]));
        }
        let mut unknown = unknown.into_iter();
        if let Some(first) = unknown.next() {
            findings.errors.extend(unknown);
            return Err(first);
        }
        events.sort_unstable_by(|a, b| b.cmp(a));

        let mut listings = vec![0i32; terminals.len()];
        let mut matched_sets = Interner::default();
        // The letter of the current ids: of those that no negated terminal may match, and the rest.
        let mut current = [None; 2];
        for id in 0..vocabulary.size() as u32 {
            while let Some((_, index, change)) = events.pop_if(|event| event.0 == id) {
                listings[index] += change;
                current = [None; 2];
            }
            let ordinary =
                vocabulary.spelling(id).is_some() && !vocabulary.stop_ids().contains(&id);
            let letter = &mut current[usize::from(ordinary)];
            if letter.is_none() {
                input.budget.spend(terminals.len())?;
                let matches = |&index: &usize| match terminals[index].negated {
                    true => ordinary && listings[index] == 0,
                    false => listings[index] > 0,
                };
                let matched: Vec<usize> = (0..terminals.len()).filter(matches).collect();
                *letter =
                    (!matched.is_empty()).then(|| FIRST_LETTER + matched_sets.intern(&matched));
            }
            self.of_token.push(*letter.get_or_insert(NO_LETTER));
        }
        self.count = matched_sets.len() as u32;
        for (matched, letter) in matched_sets.iter().zip(FIRST_LETTER..) {
            matched.iter().for_each(|&index| self.meanings[index].letters.push(letter));
        }
        Ok(())
    }

    pub fn symbol_count(&self) -> u32 {
        FIRST_LETTER + self.count
    }

    /// The letter of each token, or nothing when the grammar has no token terminal.
    pub fn of_tokens(&self) -> &[u32] {
        &self.of_token
    }

    pub(super) fn meaning(&self, terminal: &TokenTerminal) -> &Meaning {
        &self.meanings[self.index[&(terminal.negated, terminal.tokens.clone())]]
    }
}

/// The ranges of ids that a terminal lists, before any negation.
fn listed_ids(tokens: &TokenSet, vocabulary: &Vocabulary) -> Result<Vec<(u32, u32)>, Error> {
    let each = |ids: Vec<u32>| ids.into_iter().map(|id| (id, id)).collect();
    match tokens {
        TokenSet::Union(sets) => {
            let lists = sets.iter().map(|set| listed_ids(set, vocabulary));
            Ok(lists.collect::<Result<Vec<_>, _>>()?.concat())
        }
        TokenSet::Ids(ranges) => match ranges.iter().find(|r| r.1 as usize >= vocabulary.size()) {
            None => Ok(ranges.clone()),
            Some((_, id)) => {
                let (name, last) = (vocabulary.name(), vocabulary.size() - 1);
                let message =
                    format!("token id {id} is out of range: the ids of {name} end at {last}");
                Err(Error::new(ErrorKind::UnknownToken, message))
            }
        },
        TokenSet::NamedOrText(name) => {
            let mut ids = vocabulary.ids_named(name);
            ids.retain(|&id| vocabulary.is_special(id) && !vocabulary.stop_ids().contains(&id));
            Ok(each(ids))
        }
        TokenSet::Named(name) => match vocabulary.ids_named(name) {
            ids if ids.is_empty() => Err(unknown_name(name, vocabulary)),
            ids => Ok(each(ids)),
        },
    }
}

fn unknown_name(name: &str, vocabulary: &Vocabulary) -> Error {
    let specials = (0..vocabulary.size() as u32)
        .filter(|&id| vocabulary.is_special(id))
        .filter_map(|id| str::from_utf8(vocabulary.spelling(id)?).ok());
    let help = match nearest_name(name, specials) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "to match these characters as text, put them in quotes".into(),
    };
    let message = format!("{} has no token `{name}`", vocabulary.name());
    Error::new(ErrorKind::UnknownToken, message).with_help(help)
}
