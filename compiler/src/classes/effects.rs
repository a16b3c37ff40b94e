//! What a string does to the automaton, whatever the stack: a lazy DFA over *effects*.
//!
//! - An *outcome* is what the string does from one state: the stacks that it builds, and a
//!   *leftover* for each point at which the state's module may have returned. A leftover is the
//!   effect of the rest of the string on that module's return states.
//! - A *leaf* gives the outcomes of 64 neighbouring states, each with the states that share it.
//! - An *effect* lists the leaves in which some state survives.
//!
//! Each is stored once and stepped once for all the bytes that it treats alike. Most strings differ
//! in a leaf or two, so a new effect costs little. The recursion through leftovers is as deep as a
//! token is long.

use std::ops::Range;

use cfgzip_runtime::format::register::{Action, Guard};
use cfgzip_runtime::format::{Automaton, Call};

use super::alphabet::{Alphabet, Bytes};
use super::reach::Reach;
use super::stacks::Stacks;
use super::steps::{Steps, UNKNOWN};
use crate::error::Error;
use crate::intern::Interner;
use crate::limits::Budget;
use crate::vocabulary::Trie;

pub(crate) const LEAF_STATES: u32 = 64;
/// The effect, and the leaf, in which no state survives.
pub(crate) const DEAD: u32 = 0;
const DEAD_OUTCOME: u32 = u32::MAX - 1;
/// Among an outcome's leftovers, this plus a number is an effect with a trail.
const FIRST_TESTED: u32 = 1 << 31;
/// After them, this says that the string may repeat an item.
const DOUBTED: u32 = u32::MAX;
/// The work that is gathered before it is reported to the budget.
const WORK_BATCH: usize = 2_000;

/// An outcome, and a bit for each state of the leaf that has it. A leaf's first entry holds the
/// leaf's place among the states instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub(crate) struct Entry {
    pub outcome: u32,
    pub states: u64,
}

/// One reason to allow a string.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reason<'e> {
    /// The register that the string finds must allow these, and then pass `guard`.
    pub actions: &'e [Action],
    pub guard: Guard,
    /// The stack below must accept this.
    pub leftover: Option<u32>,
}

pub(crate) struct Effects<'a> {
    automaton: Automaton<'a>,
    reach: &'a Reach,
    budget: &'a Budget,
    canonical: [u8; 256],
    stacks: Stacks<'a>,
    /// [module, stack set, leftovers…]. The id of a state, as an outcome, is having read nothing.
    outcomes: Interner<u32>,
    /// [trail, effect] for each leftover of a module that has a register.
    tested: Interner<u32>,
    leaves: Interner<Entry>,
    effects: Interner<u32>,
    outcome_steps: Steps,
    leaf_steps: Steps,
    effect_steps: Steps,
    /// For each module, the effect of the empty string on its return states.
    after_return: Vec<u32>,
    /// The lists being made, the innermost last.
    ids: Vec<u32>,
    entries: Vec<Entry>,
}

impl<'a> Effects<'a> {
    pub fn new(automaton: Automaton<'a>, reach: &'a Reach, budget: &'a Budget) -> Self {
        let Alphabet { canonical, exceptions } = Alphabet::new(&automaton);
        let mut this = Self {
            automaton,
            reach,
            budget,
            canonical,
            stacks: Stacks::new(automaton, reach),
            outcomes: Interner::default(),
            tested: Interner::default(),
            leaves: Interner::default(),
            effects: Interner::default(),
            outcome_steps: Steps::new(),
            leaf_steps: Steps::new(),
            effect_steps: Steps::new(),
            after_return: Vec::new(),
            ids: Vec::new(),
            entries: Vec::new(),
        };
        this.finish_leaf(0);
        this.finish_effect(0);
        for (state, exceptions) in (0..).zip(exceptions) {
            this.outcomes.intern(&[reach.module_of[state as usize], state]);
            this.outcome_steps.push(exceptions);
        }
        this.after_return = reach.returns.iter().map(|states| this.identity_on(states)).collect();
        this
    }

    /// The effect of the empty string on those of `states` that a head can be in.
    pub fn identity_within(&mut self, states: Range<u32>) -> u32 {
        let is_run = |&state: &u32| {
            let module = self.reach.module_of[state as usize];
            self.automaton.registers.setup(module).0 == module
        };
        self.identity_on(&Vec::from_iter(states.filter(is_run)))
    }

    /// The effect of the empty string on `states`, which are sorted.
    fn identity_on(&mut self, states: &[u32]) -> u32 {
        for neighbours in states.chunk_by(|a, b| a / LEAF_STATES == b / LEAF_STATES) {
            self.entries.push(Entry { outcome: neighbours[0] / LEAF_STATES, states: 0 });
            let own = |&state: &u32| Entry { outcome: state, states: 1 << (state % LEAF_STATES) };
            self.entries.extend(neighbours.iter().map(own));
            let leaf = self.finish_leaf(0);
            self.ids.push(leaf);
        }
        self.finish_effect(0)
    }

    /// For each node, the effect of the string of `start` followed by the node's.
    pub fn of_nodes(&mut self, trie: &Trie, start: u32) -> Result<Vec<u32>, Error> {
        let (mut of_node, mut node) = (vec![start; trie.parents.len()], 1);
        loop {
            node = self.effect_steps.walk_known(trie, &self.canonical, &mut of_node, node);
            let Some(&parent) = trie.parents.get(node) else { return Ok(of_node) };
            let byte = self.canonical[usize::from(trie.bytes[node])];
            of_node[node] = self.step_anew(of_node[parent as usize], byte.into())?;
            node += 1;
        }
    }

    /// The effect of the string of `effect` followed by a letter, or a canonical byte.
    #[inline(always)]
    pub fn step(&mut self, effect: u32, symbol: u32) -> Result<u32, Error> {
        match self.effect_steps.get(effect, symbol) {
            UNKNOWN => self.step_anew(effect, symbol),
            known => Ok(known),
        }
    }

    #[inline(never)]
    fn step_anew(&mut self, effect: u32, symbol: u32) -> Result<u32, Error> {
        let first = self.ids.len();
        self.ids.extend_from_slice(self.effects.get(effect));
        self.leaf_steps.get_all(&mut self.ids[first..], |leaf| leaf, symbol);
        let (end, mut kept) = (self.ids.len(), first);
        for at in first..end {
            let next = match self.ids[at] {
                UNKNOWN => self.step_leaf(self.effects.get(effect)[at - first], symbol)?,
                known => known,
            };
            self.ids[kept] = next;
            kept += usize::from(next != DEAD);
        }
        self.ids.truncate(kept);
        let next = self.finish_effect(first);
        self.effect_steps.set(effect, symbol, next);
        self.stacks.work += 4 + (end - first) / 2;
        if self.stacks.work >= WORK_BATCH {
            self.budget.spend(std::mem::take(&mut self.stacks.work))?;
            self.budget.check_memory(self.heap_bytes())?;
        }
        Ok(next)
    }

    #[inline(never)]
    fn step_leaf(&mut self, leaf: u32, symbol: u32) -> Result<u32, Error> {
        let first = self.entries.len();
        self.entries.extend_from_slice(self.leaves.get(leaf));
        let entries = &mut self.entries[first + 1..];
        self.outcome_steps.get_all(entries, |entry| &mut entry.outcome, symbol);
        let (end, mut kept) = (self.entries.len(), first + 1);
        for at in first + 1..end {
            let entry = self.entries[at];
            let outcome = match entry.outcome {
                UNKNOWN => self.step_outcome(self.leaves.get(leaf)[at - first].outcome, symbol)?,
                known => known,
            };
            self.entries[kept] = Entry { outcome, ..entry };
            kept += usize::from(outcome != DEAD_OUTCOME);
        }
        self.stacks.work += 4 + end - first;
        self.entries[first + 1..kept].sort_unstable_by_key(|entry| entry.outcome);
        let mut last = first;
        for at in first + 1..kept {
            let entry = self.entries[at];
            if last > first && self.entries[last].outcome == entry.outcome {
                self.entries[last].states |= entry.states;
            } else {
                last += 1;
                self.entries[last] = entry;
            }
        }
        self.entries.truncate(if last == first { first } else { last + 1 });
        let next = if last == first { DEAD } else { self.finish_leaf(first) };
        self.leaf_steps.set(leaf, symbol, next);
        Ok(next)
    }

    #[inline(never)]
    fn step_outcome(&mut self, outcome: u32, symbol: u32) -> Result<u32, Error> {
        let next = match self.step_lone_state(outcome, symbol) {
            Some(next) => next,
            None => self.step_with_leftovers(outcome, symbol)?,
        };
        self.outcome_steps.set(outcome, symbol, next);
        Ok(next)
    }

    /// Most outcomes are a lone state that neither calls nor returns.
    #[inline]
    fn step_lone_state(&self, outcome: u32, symbol: u32) -> Option<u32> {
        let is_state = (outcome as usize) < self.automaton.state_count();
        let enters = |call: &Call| self.reach.starts_with(call.module, symbol);
        if !is_state || self.automaton.calls_of(outcome).iter().any(enters) {
            return None;
        }
        match self.automaton.next(outcome, symbol) {
            None => Some(DEAD_OUTCOME),
            next => next.filter(|&next| {
                !self.automaton.accepts_in(next)
                    && self.automaton.registers.marks_of(next).is_empty()
                    && !self.reach.items.starts_at(outcome)
            }),
        }
    }

    /// A return is taken when the next symbol arrives, so no leftover is of the empty string.
    fn step_with_leftovers(&mut self, outcome: u32, symbol: u32) -> Result<u32, Error> {
        let first = self.ids.len();
        self.ids.extend_from_slice(self.outcomes.get(outcome));
        let (module, stacks) = (self.ids[first], self.ids[first + 1]);
        let was_doubted = self.ids[first + 2..].last() == Some(&DOUBTED);
        self.ids.truncate(self.ids.len() - usize::from(was_doubted));
        let after = self.after_return[module as usize];
        for trail in self.stacks.returns(stacks) {
            self.ids
                .push(trail.map_or(after, |it| FIRST_TESTED + self.tested.intern(&[it, after])));
        }
        self.ids[first + 1] = self.stacks.step(stacks, symbol);
        let is_doubted = std::mem::take(&mut self.stacks.frames.is_doubted) || was_doubted;
        let (end, mut kept) = (self.ids.len(), first + 2);
        for at in first + 2..end {
            let (trail, effect) = self.leftover(self.ids[at]);
            let leftover = match (trail, self.step(effect, symbol)?) {
                (Some(trail), next @ 1..) => FIRST_TESTED + self.tested.intern(&[trail, next]),
                (_, next) => next,
            };
            self.ids[kept] = leftover;
            kept += usize::from(leftover != DEAD && !self.ids[first + 2..kept].contains(&leftover));
        }
        self.stacks.work += 4 + end - first;
        self.ids.truncate(kept);
        self.ids[first + 2..].sort_unstable();
        let is_dead = self.ids[first + 1] == self.stacks.empty && kept == first + 2;
        self.ids.extend(is_doubted.then_some(DOUBTED));
        let next = if is_dead { DEAD_OUTCOME } else { self.intern_outcome(first) };
        self.ids.truncate(first);
        Ok(next)
    }

    /// A leftover's trail, if it has one, and its effect.
    #[inline]
    fn leftover(&self, leftover: u32) -> (Option<u32>, u32) {
        match leftover.checked_sub(FIRST_TESTED).map(|id| self.tested.get(id)) {
            Some(parts) => (Some(parts[0]), parts[1]),
            None => (None, leftover),
        }
    }

    fn intern_outcome(&mut self, first: usize) -> u32 {
        let outcome = self.outcomes.intern(&self.ids[first..]);
        if outcome as usize == self.outcome_steps.len() {
            let (module, stacks) = (self.ids[first], self.ids[first + 1]);
            let mut exceptions = Bytes::default();
            self.stacks
                .tops(stacks)
                .for_each(|state| exceptions.add(self.outcome_steps.exceptions(state)));
            let next = self.stacks.may_return(stacks).then(|| &self.after_return[module as usize]);
            for &leftover in self.ids[first + 2..].iter().chain(next).filter(|&&it| it != DOUBTED) {
                exceptions.add(self.effect_steps.exceptions(self.leftover(leftover).1));
            }
            self.outcome_steps.push(exceptions);
        }
        outcome
    }

    /// Takes the entries from `first` on and makes them a leaf.
    fn finish_leaf(&mut self, first: usize) -> u32 {
        let leaf = self.leaves.intern(&self.entries[first..]);
        if leaf as usize == self.leaf_steps.len() {
            let mut exceptions = Bytes::default();
            let entries = self.entries[first..].iter().skip(1);
            entries.for_each(|entry| exceptions.add(self.outcome_steps.exceptions(entry.outcome)));
            self.leaf_steps.push(exceptions);
        }
        self.entries.truncate(first);
        leaf
    }

    /// Takes the ids from `first` on and makes them an effect.
    fn finish_effect(&mut self, first: usize) -> u32 {
        let effect = self.effects.intern(&self.ids[first..]);
        if effect as usize == self.effect_steps.len() {
            let mut exceptions = Bytes::default();
            self.ids[first..]
                .iter()
                .for_each(|&leaf| exceptions.add(self.leaf_steps.exceptions(leaf)));
            self.effect_steps.push(exceptions);
        }
        self.ids.truncate(first);
        effect
    }

    pub fn leaves_of(&self, effect: u32) -> &[u32] {
        self.effects.get(effect)
    }

    /// The leaf's place, which is its first state over [`LEAF_STATES`], and its entries.
    pub fn leaf(&self, leaf: u32) -> (u32, &[Entry]) {
        let entries = self.leaves.get(leaf);
        (entries[0].outcome, &entries[1..])
    }

    /// An outcome as far as masks care: adds its reasons to `reasons`, of which one must hold.
    /// Returns its module, and whether the string is doubted even then.
    pub fn reasons<'e>(&'e self, outcome: u32, reasons: &mut Vec<Reason<'e>>) -> (u32, bool) {
        let record = self.outcomes.get(outcome);
        let (module, stacks, first) = (record[0], record[1], reasons.len());
        let leftovers = record[2..].strip_suffix(&[DOUBTED]).unwrap_or(&record[2..]);
        let reason = |trail, guard, leftover| Reason {
            actions: self.stacks.frames.actions_of(trail),
            guard,
            leftover,
        };
        if !self.automaton.registers.setup(module).1.is_empty() {
            let tests = self.stacks.tests(stacks).into_iter();
            reasons.extend(tests.map(|(trail, guard)| reason(trail, guard, None)));
        } else if stacks != self.stacks.empty {
            reasons.push(Reason::default());
        }
        let is_free = |it: &Reason<'_>| it.actions.is_empty() && it.guard == Guard::default();
        if reasons[first..].iter().any(is_free) {
            reasons.truncate(first);
            reasons.push(Reason::default());
        } else {
            reasons.extend(leftovers.iter().map(|&leftover| match self.leftover(leftover) {
                (Some(trail), effect) => reason(trail, Guard::DONE, Some(effect)),
                (None, effect) => Reason { leftover: Some(effect), ..Reason::default() },
            }));
        }
        (module, leftovers.len() + 2 < record.len())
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
            + self.tested.heap_bytes()
            + self.leaves.heap_bytes()
            + self.effects.heap_bytes()
            + steps.iter().map(|steps| steps.heap_bytes()).sum::<usize>()
    }
}
