//! Which terminals compete in a context, and their runs side by side.

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::alphabet::{Alphabet, Outline};
use super::lexicon::{Kind, Lexicon};
use super::runs::{Runs, follow};
use crate::dfa::{Edge, push_joined};
use crate::error::Error;
use crate::intern::Interner;
use crate::limits::Budget;

/// The empty set, of rivals or of runs.
pub(super) const NONE: u32 = 0;
/// What the lookbehinds know at the start of a text.
pub(super) const TEXT_START: u32 = 0;

pub(super) struct Rivals<'a> {
    lexicon: &'a Lexicon<'a>,
    budget: &'a Budget,
    pub runs: Runs<'a>,
    pub outlines: Vec<Outline>,
    /// For each terminal, the letters that may come directly after it.
    pub followers: Vec<FixedBitSet>,
    /// The run that each terminal's automaton starts with. Many terminals never need one.
    automata: Vec<Option<u32>>,
    /// What can come in every context.
    always: Vec<u32>,
    rivals: Interner<u32>,
    /// Sets of runs, with their moves and whether a lazy terminal has just matched.
    sets: Interner<u32>,
    moves: Vec<Option<Vec<Edge>>>,
    is_decided: Vec<bool>,
    first_sets: FxHashMap<(u32, u32), u32>,
    /// The terminals that have a lookbehind, and lists of their runs from the start of the text.
    looking_back: Vec<u32>,
    pasts: Interner<Option<u32>>,
}

impl<'a> Rivals<'a> {
    pub fn new(lexicon: &'a Lexicon<'a>, budget: &'a Budget) -> Result<Self, Error> {
        let roots: Vec<_> = lexicon.patterns().map(|(_, pattern)| pattern.node).collect();
        let nodes = lexicon.tree.descendants(&roots, budget)?;
        let alphabet = Alphabet::new(lexicon.tree, &nodes, budget)?;
        let of_node = alphabet.outlines(lexicon.tree, &nodes, budget)?;
        let outlines = lexicon.terminals.iter().map(|terminal| {
            let mut outline = Outline::default();
            match &terminal.kind {
                Kind::Pattern(pattern) => outline.clone_from(&of_node[&pattern.node]),
                Kind::Token => {}
                _ => outline.first = alphabet.everything(),
            }
            outline
        });
        let ignored = lexicon.patterns().filter(|(_, pattern)| pattern.ignored).map(|it| it.0);
        let always: Vec<_> = ignored.chain(lexicon.line_break).collect();
        let mut followers = vec![FixedBitSet::new(); lexicon.terminals.len()];
        always.iter().for_each(|&terminal| followers[terminal as usize] = alphabet.everything());
        let mut this = Self {
            lexicon,
            budget,
            outlines: outlines.collect(),
            followers,
            runs: Runs::new(alphabet, budget),
            automata: vec![None; lexicon.terminals.len()],
            always,
            rivals: Interner::default(),
            sets: Interner::default(),
            moves: Vec::new(),
            is_decided: Vec::new(),
            first_sets: FxHashMap::default(),
            looking_back: Vec::new(),
            pasts: Interner::default(),
        };
        this.rivals.intern(&[]);
        this.set_of(Vec::new());
        let mut past = Vec::new();
        for (terminal, _) in lexicon.patterns().filter(|(_, pattern)| pattern.looks_outside) {
            let (to, hi) = (this.automaton(terminal)?, this.runs.alphabet.len() - 1);
            if this.runs.edges(to) != [Edge { lo: 0, hi, to }] {
                this.looking_back.push(terminal);
                past.push(Some(to));
            }
        }
        this.pasts.intern(&past);
        Ok(this)
    }

    fn automaton(&mut self, terminal: u32) -> Result<u32, Error> {
        if let Some(run) = self.automata[terminal as usize] {
            return Ok(run);
        }
        let pattern = self.lexicon.pattern(terminal).expect("only patterns are scanned");
        let dfa = match pattern.looks_outside {
            true => self.lexicon.tree.marked(pattern.node, self.budget)?,
            false => self.lexicon.tree.language(&[pattern.node], self.budget)?.into_dfa(),
        };
        let run = self.runs.add_terminal(&dfa, pattern.looks_outside, terminal)?;
        self.automata[terminal as usize] = Some(run);
        Ok(run)
    }

    /// The run with which a match starts after the text `past`.
    pub fn start(&mut self, terminal: u32, past: u32) -> Result<Option<u32>, Error> {
        let first = self.automaton(terminal)?;
        if self.lexicon.pattern(terminal).is_some_and(|pattern| !pattern.looks_outside) {
            return Ok(Some(first));
        }
        let position = self.looking_back.iter().position(|&other| other == terminal);
        let run = position.map_or(Some(first), |position| self.pasts.get(past)[position]);
        Ok(run.and_then(|run| self.runs.get(run).mark))
    }

    pub fn looks_back(&self) -> bool {
        !self.looking_back.is_empty()
    }

    pub fn past_after(&mut self, past: u32, letter: u32) -> u32 {
        if !self.looks_back() {
            return past;
        }
        let next = self.pasts.get(past).iter().map(|&run| self.runs.next(run?, letter));
        self.pasts.intern(&next.collect::<Vec<_>>())
    }

    /// Numbers the rivals among the terminals that can come next: those whose match may start with
    /// another's. Also returns the letters that can come next.
    pub fn among(&mut self, next: &[u32]) -> Result<(u32, FixedBitSet), Error> {
        let mut next = [next, &self.always].concat();
        next.sort_unstable();
        next.dedup();
        self.budget.spend(next.len() * (1 + self.runs.alphabet.len() as usize / 64))?;
        let (mut letters, mut shared) = (FixedBitSet::new(), FixedBitSet::new());
        let mut of_patterns = FixedBitSet::new();
        for &terminal in &next {
            let first = &self.outlines[terminal as usize].first;
            letters.union_with(first);
            if self.lexicon.pattern(terminal).is_some() {
                shared.union_with(&(&of_patterns & first));
                of_patterns.union_with(first);
            }
        }
        next.retain(|&terminal| {
            self.lexicon.pattern(terminal).is_some()
                && !self.outlines[terminal as usize].first.is_disjoint(&shared)
        });
        let rivals = self.contested(next)?;
        Ok((self.number(&rivals), letters))
    }

    fn is_lazy(&self, terminal: u32) -> bool {
        self.lexicon.pattern(terminal).is_some_and(|pattern| pattern.lazy)
    }

    fn contested(&mut self, mut terminals: Vec<u32>) -> Result<Vec<u32>, Error> {
        let is_longest = self.lexicon.is_longest();
        if !is_longest && !terminals.iter().any(|&terminal| self.is_lazy(terminal)) {
            return Ok(Vec::new());
        }
        if terminals.iter().any(|terminal| self.looking_back.contains(terminal)) {
            return Ok(terminals);
        }
        let first = self.starts(&terminals, TEXT_START)?;
        let (mut waiting, mut seen) = (vec![first], FxHashSet::default());
        let mut contested = FxHashSet::default();
        while let Some(set) = waiting.pop() {
            self.budget.spend(4 + self.set(set).len())?;
            let runs = || self.sets.get(set).iter().map(|&run| self.runs.get(run));
            if runs().len() < 2 || runs().all(|run| contested.contains(&run.terminal)) {
                continue;
            }
            let has_match = if is_longest {
                runs().any(|run| run.mark.is_some())
            } else {
                self.is_decided(set)
            };
            // An empty match is none, so the start counts only if it is reached again.
            if has_match && (set != first || seen.contains(&set)) {
                contested.extend(runs().map(|run| run.terminal));
            } else {
                let targets = self.moves(set)?.iter().map(|edge| edge.to);
                waiting.extend(targets.filter(|&to| seen.insert(to)));
            }
        }
        terminals.retain(|terminal| contested.contains(terminal));
        Ok(terminals)
    }

    /// Which of several patterns that match the same text Lark takes: the first in its order, or a
    /// keyword of that. It drops ignored text before it looks for keywords.
    pub fn winner(&mut self, tied: &[u32]) -> Result<u32, Error> {
        let lexicon = self.lexicon;
        let mut tied = tied.to_vec();
        tied.sort_by_key(|&terminal| lexicon.rank(terminal));
        let patterns = tied.iter().filter_map(|&id| Some((id, lexicon.pattern(id)?)));
        let priority = lexicon.pattern(tied[0]).map(|first| first.priority);
        let mut best = patterns.filter(|(_, pattern)| Some(pattern.priority) == priority);
        if let Some((id, regex)) = best.clone().find(|(_, pattern)| pattern.string.is_none()) {
            for (string, text) in
                best.by_ref().filter_map(|(id, it)| Some((id, it.string.as_ref()?)))
            {
                if self.matches(id, text)? {
                    return Ok(if regex.ignored { id } else { string });
                }
            }
        }
        Ok(tied[0])
    }

    /// Whether a pattern matches a text that has no other around it.
    fn matches(&mut self, terminal: u32, text: &str) -> Result<bool, Error> {
        self.budget.spend(text.len())?;
        let (start, runs) = (self.start(terminal, TEXT_START)?, &self.runs);
        let step = |run, character| runs.next(run, runs.alphabet.letter(character));
        let end = start.and_then(|start| runs.get(text.chars().try_fold(start, step)?).mark);
        Ok(end.is_some_and(|end| runs.get(end).accepting))
    }

    pub fn number(&mut self, rivals: &[u32]) -> u32 {
        self.rivals.intern(rivals)
    }

    pub fn list(&self, rivals: u32) -> &[u32] {
        self.rivals.get(rivals)
    }

    /// The runs that `terminal` starts beside.
    pub fn first_set(&mut self, terminal: u32, rivals: u32, past: u32) -> Result<u32, Error> {
        if self.list(rivals).binary_search(&terminal).is_err() {
            return Ok(NONE);
        }
        if let Some(&known) = self.first_sets.get(&(rivals, past)) {
            return Ok(known);
        }
        let mut terminals = self.list(rivals).to_vec();
        terminals.retain(|&rival| self.lexicon.is_longest() || self.is_lazy(rival));
        let set = self.starts(&terminals, past)?;
        self.first_sets.insert((rivals, past), set);
        Ok(set)
    }

    fn starts(&mut self, terminals: &[u32], past: u32) -> Result<u32, Error> {
        let runs = terminals.iter().filter_map(|&terminal| self.start(terminal, past).transpose());
        let runs = runs.collect::<Result<_, _>>()?;
        Ok(self.set_of(runs))
    }

    /// The runs come in the order of their terminals.
    fn set_of(&mut self, runs: Vec<u32>) -> u32 {
        let set = self.sets.intern(&runs);
        if set as usize == self.moves.len() {
            let mut runs = runs.iter().map(|&run| self.runs.get(run));
            let is_decided = runs.any(|run| run.mark.is_some() && self.is_lazy(run.terminal));
            self.is_decided.push(is_decided);
            self.moves.push(None);
        }
        set
    }

    pub fn set(&self, set: u32) -> &[u32] {
        self.sets.get(set)
    }

    pub fn is_decided(&self, set: u32) -> bool {
        self.is_decided[set as usize]
    }

    pub fn set_after(&mut self, set: u32, letter: u32) -> Result<u32, Error> {
        Ok(follow(self.moves(set)?, letter).unwrap_or(NONE))
    }

    fn moves(&mut self, set: u32) -> Result<&[Edge], Error> {
        if self.moves[set as usize].is_none() {
            let (runs, mut edges) = (self.set(set).to_vec(), Vec::new());
            for (lo, hi) in self.runs.stretches(runs.iter().copied()) {
                self.budget.spend(4 + runs.len())?;
                let next = runs.iter().filter_map(|&run| self.runs.next(run, lo)).collect();
                push_joined(&mut edges, 0, Edge { lo, hi, to: self.set_of(next) });
            }
            self.budget.check_states(self.sets.len())?;
            self.budget.check_memory(self.sets.heap_bytes())?;
            self.moves[set as usize] = Some(edges);
        }
        Ok(self.moves[set as usize].as_deref().unwrap_or_default())
    }
}
