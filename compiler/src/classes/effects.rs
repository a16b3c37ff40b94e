//! What a string does to the automaton, whatever the stack: a lazy DFA over *effects*.
//!
//! - An *outcome* is what the string does from one state: the stacks that it builds, and a
//!   *leftover* for each point at which the state's module may have returned. A leftover is the
//!   effect of the rest of the string on that module's return states.
//! - A *leaf* gives the outcomes of 64 neighbouring states, each with the states that share it.
//! - An *effect* lists the leaves in which some state survives.
//!
//! Each is stored once and stepped once for each symbol. Most strings differ in a leaf or two, so
//! a new effect costs little. The recursion through leftovers is as deep as a token is long.

use cfgzip_runtime::format::Automaton;
use rustc_hash::FxHashMap;

use super::reach::Reach;
use super::stacks::Stacks;
use crate::error::Error;
use crate::intern::Interner;
use crate::limits::Budget;

pub(crate) const LEAF_STATES: u32 = 64;
/// The effect, and the leaf, in which no state survives.
pub(crate) const DEAD: u32 = 0;
const DEAD_OUTCOME: u32 = u32::MAX;

/// An outcome, and a bit for each state of the leaf that has it. A leaf's first entry holds the
/// leaf's place among the states instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub(crate) struct Entry {
    pub outcome: u32,
    pub states: u64,
}

/// An outcome, as far as masks care.
pub(crate) enum Verdict<'e> {
    /// The string is allowed, whatever the stack.
    Sure,
    /// It is allowed if the stack below `module` accepts one of the leftovers.
    Depends { module: u32, leftovers: &'e [u32] },
}

pub(crate) struct Effects<'a> {
    automaton: Automaton<'a>,
    reach: &'a Reach,
    budget: &'a Budget,
    stacks: Stacks<'a>,
    /// [module, stack set, leftovers…]. The id of a state, as an outcome, is having read nothing.
    outcomes: Interner<u32>,
    leaves: Interner<Entry>,
    effects: Interner<u32>,
    outcome_steps: FxHashMap<[u32; 2], u32>,
    leaf_steps: FxHashMap<[u32; 2], u32>,
    effect_steps: FxHashMap<[u32; 2], u32>,
    /// For each module, the effect of the empty string on its return states.
    after_return: Vec<u32>,
    /// The effect of the empty string on all states.
    pub identity: u32,
    /// The lists being made, the innermost last.
    ids: Vec<u32>,
    entries: Vec<Entry>,
}

impl<'a> Effects<'a> {
    pub fn new(automaton: Automaton<'a>, reach: &'a Reach, budget: &'a Budget) -> Self {
        let mut this = Self {
            automaton,
            reach,
            budget,
            stacks: Stacks::new(automaton, reach),
            outcomes: Interner::default(),
            leaves: Interner::default(),
            effects: Interner::default(),
            outcome_steps: FxHashMap::default(),
            leaf_steps: FxHashMap::default(),
            effect_steps: FxHashMap::default(),
            after_return: Vec::new(),
            identity: DEAD,
            ids: Vec::new(),
            entries: Vec::new(),
        };
        this.leaves.intern(&[]);
        this.effects.intern(&[]);
        let states: Vec<u32> = (0..automaton.state_count() as u32).collect();
        for &state in &states {
            this.outcomes.intern(&[reach.module_of[state as usize], state]);
        }
        this.identity = this.identity_on(&states);
        this.after_return = reach.returns.iter().map(|states| this.identity_on(states)).collect();
        this
    }

    fn identity_on(&mut self, states: &[u32]) -> u32 {
        let mut leaves = Vec::new();
        for neighbours in states.chunk_by(|a, b| a / LEAF_STATES == b / LEAF_STATES) {
            let place = Entry { outcome: neighbours[0] / LEAF_STATES, states: 0 };
            let own =
                neighbours.iter().map(|&s| Entry { outcome: s, states: 1 << (s % LEAF_STATES) });
            leaves.push(self.leaves.intern(&Vec::from_iter([place].into_iter().chain(own))));
        }
        self.effects.intern(&leaves)
    }

    /// The effect of the string of `effect` followed by `symbol`.
    #[inline]
    pub fn step(&mut self, effect: u32, symbol: u32) -> Result<u32, Error> {
        match self.effect_steps.get(&[effect, symbol]) {
            Some(&next) => Ok(next),
            None => self.step_anew(effect, symbol),
        }
    }

    #[inline(never)]
    fn step_anew(&mut self, effect: u32, symbol: u32) -> Result<u32, Error> {
        let first = self.ids.len();
        let leaf_count = self.effects.get(effect).len();
        for at in 0..leaf_count {
            let next = self.step_leaf(self.effects.get(effect)[at], symbol)?;
            self.ids.extend((next != DEAD).then_some(next));
        }
        let next = self.effects.intern(&self.ids[first..]);
        self.ids.truncate(first);
        self.effect_steps.insert([effect, symbol], next);
        self.budget.spend(4 + leaf_count + std::mem::take(&mut self.stacks.work))?;
        if self.effect_steps.len().is_multiple_of(64) {
            self.budget.check_memory(self.heap_bytes())?;
        }
        Ok(next)
    }

    #[inline]
    fn step_leaf(&mut self, leaf: u32, symbol: u32) -> Result<u32, Error> {
        if let Some(&next) = self.leaf_steps.get(&[leaf, symbol]) {
            return Ok(next);
        }
        let first = self.entries.len();
        let entry_count = self.leaves.get(leaf).len();
        self.entries.push(self.leaves.get(leaf)[0]);
        for at in 1..entry_count {
            let entry = self.leaves.get(leaf)[at];
            let outcome = self.step_outcome(entry.outcome, symbol)?;
            if outcome != DEAD_OUTCOME {
                self.entries.push(Entry { outcome, ..entry });
            }
        }
        self.stacks.work += 4 + entry_count;
        self.entries[first + 1..].sort_unstable_by_key(|entry| entry.outcome);
        let mut last = first;
        for at in first + 1..self.entries.len() {
            let entry = self.entries[at];
            if last > first && self.entries[last].outcome == entry.outcome {
                self.entries[last].states |= entry.states;
            } else {
                last += 1;
                self.entries[last] = entry;
            }
        }
        let next =
            if last == first { DEAD } else { self.leaves.intern(&self.entries[first..=last]) };
        self.entries.truncate(first);
        self.leaf_steps.insert([leaf, symbol], next);
        Ok(next)
    }

    #[inline]
    fn step_outcome(&mut self, outcome: u32, symbol: u32) -> Result<u32, Error> {
        // Most outcomes are a lone state that neither calls nor returns.
        if (outcome as usize) < self.automaton.state_count() {
            let calls = self.automaton.calls_of(outcome);
            if !calls.iter().any(|call| self.reach.starts_with(call.module, symbol)) {
                match self.automaton.next(outcome, symbol) {
                    None => return Ok(DEAD_OUTCOME),
                    Some(next) if !self.automaton.accepts_in(next) => return Ok(next),
                    Some(_) => {}
                }
            }
        }
        match self.outcome_steps.get(&[outcome, symbol]) {
            Some(&next) => Ok(next),
            None => self.step_outcome_anew(outcome, symbol),
        }
    }

    /// A return is taken when the next symbol arrives, so no leftover is of the empty string.
    fn step_outcome_anew(&mut self, outcome: u32, symbol: u32) -> Result<u32, Error> {
        let record = self.outcomes.get(outcome);
        let (module, stacks, len) = (record[0], record[1], record[2..].len());
        let first = self.ids.len();
        let next_stacks = self.stacks.step(stacks, symbol);
        self.ids.extend([module, next_stacks]);
        for at in 0..len + usize::from(self.stacks.may_return(stacks)) {
            let earlier = self.outcomes.get(outcome).get(2 + at);
            let leftover =
                self.step(*earlier.unwrap_or(&self.after_return[module as usize]), symbol)?;
            if leftover != DEAD && !self.ids[first + 2..].contains(&leftover) {
                self.ids.push(leftover);
            }
        }
        self.stacks.work += 4 + len;
        self.ids[first + 2..].sort_unstable();
        let is_dead = next_stacks == self.stacks.empty && self.ids.len() == first + 2;
        let next = if is_dead { DEAD_OUTCOME } else { self.outcomes.intern(&self.ids[first..]) };
        self.ids.truncate(first);
        self.outcome_steps.insert([outcome, symbol], next);
        Ok(next)
    }

    pub fn leaves_of(&self, effect: u32) -> &[u32] {
        self.effects.get(effect)
    }

    /// The leaf's place, which is its first state over [`LEAF_STATES`], and its entries.
    pub fn leaf(&self, leaf: u32) -> (u32, &[Entry]) {
        let entries = self.leaves.get(leaf);
        (entries[0].outcome, &entries[1..])
    }

    pub fn verdict(&self, outcome: u32) -> Verdict<'_> {
        let record = self.outcomes.get(outcome);
        match record[1] == self.stacks.empty {
            true => Verdict::Depends { module: record[0], leftovers: &record[2..] },
            false => Verdict::Sure,
        }
    }

    /// Every effect's id is below this.
    pub fn effect_count(&self) -> usize {
        self.effects.len()
    }

    pub fn leaf_count(&self) -> usize {
        self.leaves.len()
    }

    pub fn outcome_count(&self) -> usize {
        self.outcomes.len()
    }

    fn heap_bytes(&self) -> usize {
        let steps = [&self.outcome_steps, &self.leaf_steps, &self.effect_steps];
        self.stacks.heap_bytes()
            + self.outcomes.heap_bytes()
            + self.leaves.heap_bytes()
            + self.effects.heap_bytes()
            + 13 * steps.iter().map(|memo| memo.capacity()).sum::<usize>()
    }
}
