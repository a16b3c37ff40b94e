//! The automata of the terminals and of the obligations, in one table over letters.
//!
//! A *run* is a state of that table. A terminal's run has a *mark* wherever a match can end. It
//! leads to the state that accepts the rest of the text if the terminal's lookaheads do, which for
//! most terminals is [`ANYTHING`]. A terminal with a lookbehind is followed from the start of the
//! text, and has a first mark wherever a match can start.

use rustc_hash::FxHashMap;

use super::alphabet::Alphabet;
use crate::dfa::{Dfa, Edge, push_joined};
use crate::error::Error;
use crate::intern::{Interner, Lists};
use crate::limits::Budget;
use crate::regular::MARK;

/// The run that accepts every text. As an obligation it is none.
pub(super) const ANYTHING: u32 = 0;

/// A run, and whether the rest of the text must be accepted by it, or must not. Nor may that text
/// take a forbidden run on to a match.
pub(super) type Demand = (u32, bool);

#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Whether the text may end here.
    pub accepting: bool,
    pub mark: Option<u32>,
    pub terminal: u32,
}

pub(super) struct Runs<'a> {
    pub alphabet: Alphabet,
    budget: &'a Budget,
    runs: Vec<Run>,
    edges: Lists<Edge>,
    obligations: FxHashMap<Dfa, u32>,
    of_demands: FxHashMap<Vec<Demand>, Option<u32>>,
}

impl<'a> Runs<'a> {
    pub fn new(alphabet: Alphabet, budget: &'a Budget) -> Self {
        let mut edges = Lists::default();
        edges.push([Edge { lo: 0, hi: alphabet.len() - 1, to: ANYTHING }]);
        Self {
            alphabet,
            budget,
            runs: vec![Run { accepting: true, mark: None, terminal: 0 }],
            edges,
            obligations: FxHashMap::default(),
            of_demands: FxHashMap::default(),
        }
    }

    pub fn get(&self, run: u32) -> Run {
        self.runs[run as usize]
    }

    pub fn edges(&self, run: u32) -> &[Edge] {
        self.edges.get(run)
    }

    pub fn next(&self, run: u32, letter: u32) -> Option<u32> {
        follow(self.edges(run), letter)
    }

    /// Adds a terminal's automaton over characters, and returns its start. If it has no marks, it
    /// accepts the matches themselves.
    pub fn add_terminal(
        &mut self,
        dfa: &Dfa,
        is_marked: bool,
        terminal: u32,
    ) -> Result<u32, Error> {
        self.budget.spend(4 * dfa.all_edges().len())?;
        let mut letters = Dfa::default();
        for state in dfa.states() {
            let edges = dfa.edges(state).iter().copied().filter(|edge| edge.lo < MARK);
            letters.push_state(is_marked && dfa.accepts_in(state), self.alphabet.edges(edges));
        }
        let (base, ids) = (self.runs.len(), self.add(&letters, terminal)?);
        for (state, run) in dfa.states().zip(&mut self.runs[base..]) {
            run.mark = match is_marked {
                true => dfa.next(state, MARK).map(|to| ids[to as usize]),
                false => dfa.accepts_in(state).then_some(ANYTHING),
            };
        }
        Ok(ids[0])
    }

    /// Returns the run for each state.
    fn add(&mut self, dfa: &Dfa, terminal: u32) -> Result<Vec<u32>, Error> {
        self.budget.check_states(self.runs.len() + dfa.len())?;
        self.budget.check_memory(2 * self.edges.heap_bytes())?;
        let (base, hi) = (self.runs.len() as u32, self.alphabet.len() - 1);
        let is_free = |to| dfa.accepts_in(to) && dfa.edges(to) == [Edge { lo: 0, hi, to }];
        let ids = dfa.states().map(|state| if is_free(state) { ANYTHING } else { base + state });
        let ids: Vec<_> = ids.collect();
        for state in dfa.states() {
            self.runs.push(Run { accepting: dfa.accepts_in(state), mark: None, terminal });
            let edges = dfa.edges(state).iter();
            self.edges.push(edges.map(|edge| Edge { to: ids[edge.to as usize], ..*edge }));
        }
        Ok(ids)
    }

    /// The ranges of letters on which none of `runs` changes its target.
    pub fn stretches(&self, runs: impl Iterator<Item = u32>) -> Vec<(u32, u32)> {
        let mut cuts = vec![0, self.alphabet.len()];
        cuts.extend(runs.flat_map(|run| self.edges(run)).flat_map(|edge| [edge.lo, edge.hi + 1]));
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|ends| (ends[0], ends[1] - 1)).collect()
    }

    /// The run that accepts the texts that meet all `demands`; `None` if no text does. Equal
    /// obligations are equal runs.
    pub fn obligation(&mut self, demands: Vec<Demand>) -> Result<Option<u32>, Error> {
        let Some(demands) = settled(demands) else { return Ok(None) };
        if let Some(&known) = self.of_demands.get(&demands) {
            return Ok(known);
        }
        let (mut sets, mut dfa) = (Interner::default(), Dfa::default());
        sets.intern(&demands);
        while dfa.len() < sets.len() {
            let set = sets.get(dfa.len() as u32).to_vec();
            let mut edges = Vec::new();
            for (lo, hi) in self.stretches(set.iter().map(|demand| demand.0)) {
                self.budget.spend(8 + 2 * set.len())?;
                if let Some(next) = self.after(&set, lo) {
                    push_joined(&mut edges, 0, Edge { lo, hi, to: sets.intern(&next) });
                }
            }
            dfa.push_state(set.iter().all(|&(run, must)| self.get(run).accepting == must), edges);
            self.budget.check_states(sets.len())?;
            self.budget.check_memory(sets.heap_bytes())?;
        }
        let dfa = dfa.minimize(self.budget)?;
        let run = match self.obligations.get(&dfa) {
            _ if dfa == Dfa::nothing() => None,
            Some(&known) => Some(known),
            None => {
                let run = self.add(&dfa, 0)?[0];
                self.obligations.insert(dfa, run);
                Some(run)
            }
        };
        self.of_demands.insert(demands, run);
        Ok(run)
    }

    fn after(&self, demands: &[Demand], letter: u32) -> Option<Vec<Demand>> {
        let mut next = Vec::new();
        for &(run, must) in demands {
            match self.next(run, letter) {
                Some(to) => {
                    next.push((to, must));
                    next.extend(self.get(to).mark.map(|rest| (rest, must)));
                }
                None if must => return None,
                None => {}
            }
        }
        settled(next)
    }
}

/// Sorted, and without what is met whatever follows; `None` if a demand can no longer be met.
fn settled(mut demands: Vec<Demand>) -> Option<Vec<Demand>> {
    demands.retain(|&demand| demand != (ANYTHING, true));
    demands.sort_unstable();
    demands.dedup();
    (demands.first() != Some(&(ANYTHING, false))).then_some(demands)
}

pub(super) fn follow(edges: &[Edge], letter: u32) -> Option<u32> {
    let edge = edges.get(edges.partition_point(|edge| edge.hi < letter))?;
    (edge.lo <= letter).then_some(edge.to)
}
