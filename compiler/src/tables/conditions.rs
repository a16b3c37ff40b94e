//! From leftovers to conditions. Masks only ask which stacks accept a leftover, so leftovers that
//! the same stacks accept are one condition.

use crate::classes::effects::{Effects, Entry, Verdict};
use crate::intern::Interner;

/// The verdict that needs no condition.
pub(super) const SURE: u32 = 0;
const UNKNOWN: u32 = u32::MAX;

pub(super) struct Conditions<'e, 'a> {
    effects: &'e Effects<'a>,
    /// Sorted conditions of one module, of which one must hold.
    verdicts: Interner<u32>,
    /// Leaves in which verdicts have taken the place of outcomes.
    leaves: Interner<Entry>,
    /// [module, leaves…].
    keys: Interner<u32>,
    /// For each key, its number among its module's conditions.
    numbers: Vec<u32>,
    /// For each module, the key of each condition.
    of_module: Vec<Vec<u32>>,
    verdict_of_outcome: Vec<u32>,
    leaf_of_leaf: Vec<u32>,
    /// A leftover's effect can belong to several modules; this is the last one's (module, number).
    number_of_effect: Vec<[u32; 2]>,
}

impl<'e, 'a> Conditions<'e, 'a> {
    pub fn new(effects: &'e Effects<'a>, modules: usize) -> Self {
        let mut verdicts = Interner::default();
        verdicts.intern(&[]);
        Self {
            effects,
            verdicts,
            leaves: Interner::default(),
            keys: Interner::default(),
            numbers: Vec::new(),
            of_module: vec![Vec::new(); modules],
            verdict_of_outcome: vec![UNKNOWN; effects.outcome_count()],
            leaf_of_leaf: vec![UNKNOWN; effects.leaf_count()],
            number_of_effect: vec![[UNKNOWN; 2]; effects.effect_count()],
        }
    }

    /// Adds the judged leaves of `effect` to `out`. The recursion is as deep as a token is long.
    pub fn judge(&mut self, effect: u32, out: &mut Vec<u32>) {
        for &leaf in self.effects.leaves_of(effect) {
            if self.leaf_of_leaf[leaf as usize] == UNKNOWN {
                self.leaf_of_leaf[leaf as usize] = self.judge_leaf(leaf);
            }
            out.push(self.leaf_of_leaf[leaf as usize]);
        }
    }

    fn judge_leaf(&mut self, leaf: u32) -> u32 {
        let (place, entries) = self.effects.leaf(leaf);
        let mut judged = vec![Entry { outcome: place, states: 0 }];
        for entry in entries {
            let verdict = self.judge_outcome(entry.outcome);
            match judged[1..].iter_mut().find(|other| other.outcome == verdict) {
                Some(other) => other.states |= entry.states,
                None => judged.push(Entry { outcome: verdict, ..*entry }),
            }
        }
        judged[1..].sort_unstable_by_key(|entry| entry.outcome);
        self.leaves.intern(&judged)
    }

    fn judge_outcome(&mut self, outcome: u32) -> u32 {
        let Verdict::Depends { module, leftovers } = self.effects.verdict(outcome) else {
            return SURE;
        };
        if self.verdict_of_outcome[outcome as usize] == UNKNOWN {
            let mut any_of: Vec<u32> = leftovers.iter().map(|&e| self.number(module, e)).collect();
            any_of.sort_unstable();
            any_of.dedup();
            self.verdict_of_outcome[outcome as usize] = self.verdicts.intern(&any_of);
        }
        self.verdict_of_outcome[outcome as usize]
    }

    fn number(&mut self, module: u32, leftover: u32) -> u32 {
        if self.number_of_effect[leftover as usize][0] != module {
            let mut key = vec![module];
            self.judge(leftover, &mut key);
            let key = self.keys.intern(&key);
            if key as usize == self.numbers.len() {
                self.numbers.push(self.of_module[module as usize].len() as u32);
                self.of_module[module as usize].push(key);
            }
            self.number_of_effect[leftover as usize] = [module, self.numbers[key as usize]];
        }
        self.number_of_effect[leftover as usize][1]
    }

    /// The judged leaves of each of a module's conditions, in the order of their numbers.
    pub fn of_module(&self, module: u32) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        self.of_module[module as usize].iter().map(|&key| &self.keys.get(key)[1..])
    }

    /// A judged leaf's place and entries.
    pub fn leaf(&self, leaf: u32) -> (u32, &[Entry]) {
        let entries = self.leaves.get(leaf);
        (entries[0].outcome, &entries[1..])
    }

    pub fn any_of(&self, verdict: u32) -> &[u32] {
        self.verdicts.get(verdict)
    }
}
