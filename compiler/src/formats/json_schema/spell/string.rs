//! Spells sets of strings.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::machine::Machine;
use super::notation::Notation;
use super::{Speller, character};
use crate::error::Error;
use crate::formats::json_schema::algebra::{Problem, Stop, StringShape, within};
use crate::formats::json_schema::style::Escaping;
use crate::grammar::{ExprId, Grammar};
use crate::regular::{Anchoring, Language};

/// The most states for following a pattern and counting characters at once.
const MOST_COUNTING_STATES: usize = 6_000;
/// A pattern with more states than this is likely to owe them to counted repeats.
const LARGE_PATTERN: usize = 256;

struct Languages {
    identifiers: Language,
    /// What no style's syntax can mistake for the end of a key.
    bare_keys: Language,
    escaped_keys: Language,
    without_outer_breaks: Language,
}

fn languages() -> &'static Languages {
    static BUILT: OnceBox<Languages> = OnceBox::new();
    BUILT.get_or_init(|| {
        Box::new(Languages {
            identifiers: Language::fixed(r"[A-Za-z_]\w*"),
            bare_keys: Language::fixed(r#"[^\s\0-\x1f<>"',:{}\[\]]+"#),
            escaped_keys: Language::fixed(r"[^\0]+"),
            without_outer_breaks: Language::fixed(r"([^\n]([^]*[^\n])?)?"),
        })
    })
}

impl Speller<'_, '_, '_> {
    /// The strings of a shape, with their opener and closer.
    pub(super) fn string(&mut self, shape: &StringShape) -> Result<ExprId, Stop> {
        let budget = self.algebra.budget;
        let [opener, closer] = self.quotes()?;
        let except = shape.except.iter().filter_map(|&id| self.algebra.constants.text(id));
        let mut except = Vec::from_iter(except);
        let is_free = shape.language.is_any() && shape.min == 0;
        if is_free && shape.max.is_none() && self.style().is_none() && self.permitted.is_any() {
            except.sort_unstable();
            let rest = self.rest_except(&except)?;
            return Ok(self.grammar.sequence([opener, rest]));
        }
        let mut language = self.narrowed(&shape.language, &self.permitted)?;
        if self.subject.notation == Notation::Key {
            language = self.keys_among(&language)?;
        }
        if !except.is_empty() {
            let except = Language::from_strings(&except, budget)?;
            language = Arc::new(language.difference(&except, budget)?);
        }
        let mut content = self.content(&language, shape)?;
        if self.is_trimmed() && *shape != StringShape::default() {
            let mut options = Vec::new();
            // Trimming takes an unpadded string's own line breaks, after which it may not fit.
            let safe = self.narrowed(&language, &languages().without_outer_breaks)?;
            if !(is_free && except.is_empty() || Arc::ptr_eq(&safe, &language)) {
                let line_break = self.grammar.literal("\n");
                options.push(self.grammar.sequence([line_break, content, line_break]));
                content = self.content(&safe, shape)?;
            }
            options.push(self.grammar.sequence([self.line_break, content, self.line_break]));
            content = self.grammar.choice(options);
        }
        Ok(self.grammar.sequence([opener, content, closer]))
    }

    /// The intersection, which is `language` itself if that loses nothing.
    fn narrowed(&self, language: &Arc<Language>, to: &Language) -> Result<Arc<Language>, Error> {
        if to.is_any() {
            return Ok(language.clone());
        }
        let both = language.intersect(to, self.algebra.budget)?;
        Ok(if both == **language { language.clone() } else { Arc::new(both) })
    }

    /// The strings of a language that the style can write as keys. Where it escapes nothing,
    /// they are identifiers if the language has any.
    fn keys_among(&self, language: &Arc<Language>) -> Result<Arc<Language>, Error> {
        if self.escaping() == Escaping::Entities {
            return self.narrowed(language, &languages().escaped_keys);
        }
        let identifiers = self.narrowed(language, &languages().identifiers)?;
        if identifiers.is_empty() {
            self.narrowed(language, &languages().bare_keys)
        } else {
            Ok(identifiers)
        }
    }

    fn escaping(&self) -> Escaping {
        match self.style() {
            None => Escaping::Json,
            Some(style) if self.subject.notation == Notation::Key => style.key_escaping,
            Some(_) => Escaping::None,
        }
    }

    /// The strings of a language that have a length that the shape allows.
    fn content(&mut self, language: &Arc<Language>, shape: &StringShape) -> Result<ExprId, Stop> {
        // A bound that no string of the language can cross needs no counting.
        let Some((shortest, longest)) = language.length_bounds() else {
            return Ok(Grammar::NOTHING);
        };
        let min = if shape.min > shortest { shape.min } else { 0 };
        let max = shape.max.filter(|&max| longest.is_none_or(|longest| longest > max));
        match min > 0 || max.is_some() {
            true => self.counted(language, min, max),
            false => Ok(self.language(language)?),
        }
    }

    fn language(&mut self, language: &Arc<Language>) -> Result<ExprId, Error> {
        let escaping = self.escaping();
        let spell =
            |grammar: &mut Grammar, ranges: &[_]| self.characters.class(grammar, ranges, escaping);
        self.algebra.budget.spend(20 * language.states().len())?;
        let is_large = language.states().len() > LARGE_PATTERN;
        let source =
            || self.algebra.patterns.iter().find(|(known, _)| Arc::ptr_eq(known, language));
        match is_large.then(source).flatten() {
            Some((_, pattern)) => {
                pattern.to_expr(Anchoring::Search, self.grammar, self.algebra.budget, spell)
            }
            None => Ok(language.to_expr(self.grammar, spell)),
        }
    }

    /// The rest of a string that is none of the sorted `names`: their trie, which is left for the
    /// shared tail at the first character that differs. Inside the trie a character has one
    /// spelling, and its others lead nowhere.
    fn rest_except(&mut self, names: &[&str]) -> Result<ExprId, Error> {
        #[derive(Clone, PartialEq, Eq, Hash)]
        enum State {
            /// The names that begin with the text so far, and its length in bytes.
            Inside(std::ops::Range<usize>, usize),
            Outside,
            Closed,
        }
        let tail = self.characters.tail(self.grammar);
        if names.is_empty() {
            return Ok(tail);
        }
        let quote = self.grammar.literal("\"");
        let mut machine = Machine::new(State::Inside(0..names.len(), 0));
        while let Some(state) = machine.explore() {
            match state {
                State::Closed => machine.accept(),
                State::Outside => machine.edge(tail, State::Closed),
                State::Inside(range, depth) => {
                    self.algebra.budget.spend(20 + range.len())?;
                    self.algebra.budget.check_states(machine.len())?;
                    let next = |name: &str| name[depth..].chars().next();
                    if next(names[range.start]).is_some() {
                        machine.edge(quote, State::Closed);
                    }
                    let (mut start, mut taken) = (range.start, Vec::new());
                    for group in names[range].chunk_by(|a, b| next(a) == next(b)) {
                        if let Some(character) = next(group[0]) {
                            let mut spelling = String::new();
                            character::push_fixed(&mut spelling, character);
                            let label = self.grammar.literal(spelling);
                            let depth = depth + character.len_utf8();
                            machine.edge(label, State::Inside(start..start + group.len(), depth));
                            taken.push(character);
                        }
                        start += group.len();
                    }
                    machine.edge(
                        self.characters.except(self.grammar, taken.into_iter()),
                        State::Outside,
                    );
                }
            }
        }
        Ok(machine.into_expr(self.grammar))
    }

    /// The strings of a language with `min` to `max` characters: a copy of its automaton for each
    /// character, until only loops on one class are left, which become counted repeats.
    fn counted(&mut self, language: &Language, min: u64, max: Option<u64>) -> Result<ExprId, Stop> {
        let is_loop =
            |state| language.accepts_in(state) && language.edges(state).all(|edge| edge.2 == state);
        let (mut moves, escaping) = (Vec::new(), self.escaping());
        for state in language.states() {
            let mut edges = Vec::from_iter(language.edges(state));
            self.algebra.budget.spend(10 * edges.len())?;
            edges.sort_by_key(|edge| edge.2);
            moves.push(Vec::from_iter(edges.chunk_by(|a, b| a.2 == b.2).map(|parallel| {
                let ranges = Vec::from_iter(parallel.iter().map(|edge| (edge.0, edge.1)));
                (self.characters.class(self.grammar, &ranges, escaping), parallel[0].2)
            })));
        }
        // A state is the language's and the length so far; `None` is the end.
        let mut machine = Machine::new(Some((0, 0)));
        let (mut longest, mut last_unlooped) = (max, (!is_loop(0)).then_some(0));
        while let Some(state) = machine.explore() {
            self.algebra.budget.spend(20)?;
            let Some((state, length)) = state else {
                machine.accept();
                continue;
            };
            let moves = &moves[state as usize];
            // States come in order of length, so all of this length are known by now.
            if last_unlooped.is_none_or(|last| last < length) && is_loop(state) {
                let item = moves.first().map_or(Grammar::NOTHING, |&(label, _)| label);
                let repeat = self.grammar.repeat(
                    item,
                    min.saturating_sub(length),
                    max.map(|max| max - length),
                );
                machine.edge(repeat, None);
                continue;
            }
            if machine.len() > MOST_COUNTING_STATES + language.states().len() && longest == max {
                if length < min {
                    return Err(Problem::LongStrings.into());
                }
                longest = max.map(|max| max.min(length));
            }
            if language.accepts_in(state) && within(length, min, max) {
                machine.accept();
            }
            let next = if max.is_some() { length + 1 } else { (length + 1).min(min) };
            for &(label, to) in
                moves.iter().filter(|_| longest.is_none_or(|longest| length < longest))
            {
                if !is_loop(to) {
                    last_unlooped = Some(next);
                }
                machine.edge(label, Some((to, next)));
            }
        }
        if let Some(longest) = longest.filter(|_| longest != max) {
            let place = self.algebra.blame(self.subject.term, &["maxLength"]);
            for place in place.unwrap_or(vec![self.subject.place]) {
                let message = format!(
                    "`maxLength` at {} is lowered to {longest}: it takes too many states to count further \
                     while matching the pattern or format",
                    place.pointer()
                );
                self.report.warn(
                    "narrowed-schema",
                    place,
                    message,
                    "put the length into the pattern, or leave it out",
                )?;
            }
        }
        Ok(machine.into_expr(self.grammar))
    }
}
