//! From leftovers to conditions. Masks only ask which stacks accept a leftover, so leftovers that
//! the same stacks accept are one condition.

use super::register_tests::{ALWAYS, DOUBT, Tests};
use crate::classes::effects::{Effects, Entry, Reason};
use crate::classes::survey::Survey;
use crate::error::Error;
use crate::intern::{Interner, Lists};
use crate::limits::Budget;

/// The verdict that needs no test and no condition.
pub(super) const SURE: u32 = 0;
pub(super) const NO_CONDITION: u32 = u32::MAX;
const UNKNOWN: u32 = u32::MAX;

/// Effects in which each outcome has been replaced by its verdict.
pub(super) struct Conditions {
    /// The leaves of each class.
    of_classes: Lists<u32>,
    /// Sorted pairs of a test and one of a module's conditions. Both of some pair must hold.
    verdicts: Lists<[u32; 2]>,
    pub tests: Tests,
    leaves: Interner<Entry>,
    /// Each condition as [module, leaves…].
    keys: Interner<u32>,
    /// For each module, its keys in the order of their numbers.
    of_module: Lists<u32>,
}

impl Conditions {
    /// `tokens` has one token of each class but the dead one.
    pub fn new(
        survey: &Survey<'_>,
        tokens: impl Iterator<Item = u32>,
        modules: usize,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let mut found = Found::default();
        found.verdicts.intern(&[[ALWAYS, NO_CONDITION]]);
        let mut judges: Vec<_> = survey.effects.iter().map(Judge::new).collect();
        let mut of_classes = Lists::default();
        of_classes.push([]);
        for token in tokens {
            for column in &survey.columns {
                judges[column.owner].effect(column.of_token[token as usize], &mut found);
            }
            budget.spend(1 + found.ids.len())?;
            let class = of_classes.push(found.ids.drain(..));
            found.first_class.resize(found.keys.len(), class);
        }

        // Keys were met in an order that depends on the threads. This one does not, and it keeps
        // the conditions of one class together.
        let mut order: Vec<u32> = (0..found.keys.len() as u32).collect();
        order.sort_unstable_by_key(|&key| {
            (found.first_class[key as usize], found.key_hashes[key as usize])
        });
        let of_module =
            Lists::grouped(modules, order.iter().map(|&key| (found.keys.get(key)[0], key)));
        let mut numbers = vec![0; order.len()];
        for keys in of_module.iter() {
            keys.iter().zip(0..).for_each(|(&key, number)| numbers[key as usize] = number);
        }
        let mut verdicts = Lists::default();
        let test_numbers = found.tests.sort();
        let renumber = |id: u32, numbers: &[u32]| numbers.get(id as usize).copied().unwrap_or(id);
        for pairs in found.verdicts.iter() {
            let pairs = pairs.iter();
            found.pairs.extend(
                pairs.map(|&[t, key]| [renumber(t, &test_numbers), renumber(key, &numbers)]),
            );
            found.pairs.sort_unstable();
            verdicts.push(found.pairs.drain(..));
        }
        let Found { tests, leaves, keys, .. } = found;
        Ok(Self { of_classes, verdicts, tests, leaves, keys, of_module })
    }

    /// The leaves of each class.
    pub fn of_classes(&self) -> impl Iterator<Item = &[u32]> {
        self.of_classes.iter()
    }

    /// The leaves of each of a module's conditions, in the order of their numbers.
    pub fn of_module(&self, module: u32) -> impl ExactSizeIterator<Item = &[u32]> {
        self.of_module.get(module).iter().map(|&key| &self.keys.get(key)[1..])
    }

    /// A leaf's place and entries.
    pub fn leaf(&self, leaf: u32) -> (u32, &[Entry]) {
        let entries = self.leaves.get(leaf);
        (entries[0].outcome, &entries[1..])
    }

    pub fn any_of(&self, verdict: u32) -> &[[u32; 2]] {
        self.verdicts.get(verdict)
    }
}

/// What the judges have found between them.
#[derive(Default)]
struct Found {
    /// Sorted pairs of a test and a key.
    verdicts: Interner<[u32; 2]>,
    tests: Tests,
    leaves: Interner<Entry>,
    keys: Interner<u32>,
    /// Hashes of what each leaf and key means, in which no id plays a part.
    leaf_hashes: Vec<u64>,
    key_hashes: Vec<u64>,
    first_class: Vec<u32>,
    /// For each leaf and key, whether it is doubted from some state.
    leaf_doubts: Vec<bool>,
    key_doubts: Vec<bool>,
    /// The lists being made, the innermost last.
    ids: Vec<u32>,
    pairs: Vec<[u32; 2]>,
    entries: Vec<Entry>,
}

/// Judges the effects of one thread. The recursion is as deep as a token is long.
struct Judge<'e, 'a> {
    effects: &'e Effects<'a>,
    of_outcome: Vec<u32>,
    of_leaf: Vec<u32>,
    /// An effect can be a leftover of several modules; this is the last one's [module, key].
    of_leftover: Vec<[u32; 2]>,
    reasons: Vec<Reason<'e>>,
}

impl<'e, 'a> Judge<'e, 'a> {
    fn new(effects: &'e Effects<'a>) -> Self {
        Self {
            effects,
            of_outcome: vec![UNKNOWN; effects.outcome_count()],
            of_leaf: vec![UNKNOWN; effects.leaf_count()],
            of_leftover: vec![[UNKNOWN; 2]; effects.effect_count()],
            reasons: Vec::new(),
        }
    }

    /// Adds the judged leaves of `effect` to `found.ids`.
    fn effect(&mut self, effect: u32, found: &mut Found) {
        for &leaf in self.effects.leaves_of(effect) {
            if self.of_leaf[leaf as usize] == UNKNOWN {
                self.of_leaf[leaf as usize] = self.leaf(leaf, found);
            }
            found.ids.push(self.of_leaf[leaf as usize]);
        }
    }

    fn leaf(&mut self, leaf: u32, found: &mut Found) -> u32 {
        let (place, entries) = self.effects.leaf(leaf);
        let first = found.entries.len();
        found.entries.push(Entry { outcome: place, states: 0 });
        for entry in entries {
            if self.of_outcome[entry.outcome as usize] == UNKNOWN {
                self.of_outcome[entry.outcome as usize] = self.outcome(entry.outcome, found);
            }
            let verdict = self.of_outcome[entry.outcome as usize];
            match found.entries[first + 1..].iter_mut().find(|other| other.outcome == verdict) {
                Some(other) => other.states |= entry.states,
                None => found.entries.push(Entry { outcome: verdict, ..*entry }),
            }
        }
        found.entries[first + 1..].sort_unstable_by_key(|entry| entry.outcome);
        let judged = found.leaves.intern(&found.entries[first..]);
        if judged as usize == found.leaf_hashes.len() {
            let entries = found.entries[first + 1..].iter().map(|entry| {
                let hash = |&[test, key]: &[u32; 2]| {
                    let of_key = found.key_hashes.get(key as usize).copied();
                    hash_unordered(found.tests.hash(test), of_key.into_iter())
                };
                hash_unordered(entry.states, found.verdicts.get(entry.outcome).iter().map(hash))
            });
            let mut verdicts =
                found.entries[first + 1..].iter().map(|it| found.verdicts.get(it.outcome));
            found.leaf_doubts.push(verdicts.any(|pairs| pairs.contains(&[DOUBT, NO_CONDITION])));
            found.leaf_hashes.push(hash_unordered(place.into(), entries));
        }
        found.entries.truncate(first);
        judged
    }

    fn outcome(&mut self, outcome: u32, found: &mut Found) -> u32 {
        let (first_reason, first) = (self.reasons.len(), found.pairs.len());
        let (module, mut is_doubted) = self.effects.reasons(outcome, &mut self.reasons);
        for at in first_reason..self.reasons.len() {
            let Reason { actions, guard, leftover } = self.reasons[at];
            let key = leftover.map_or(NO_CONDITION, |it| self.leftover(module, it, found));
            is_doubted |= found.key_doubts.get(key as usize) == Some(&true);
            let pair = [found.tests.intern(actions, guard), key];
            if !found.pairs[first..].contains(&pair) {
                found.pairs.push(pair);
            }
        }
        self.reasons.truncate(first_reason);
        found.pairs.extend(is_doubted.then_some([DOUBT, NO_CONDITION]));
        found.pairs[first..].sort_unstable();
        let verdict = match found.pairs[first..] {
            [[ALWAYS, NO_CONDITION]] => SURE,
            ref pairs => found.verdicts.intern(pairs),
        };
        found.pairs.truncate(first);
        verdict
    }

    fn leftover(&mut self, module: u32, leftover: u32, found: &mut Found) -> u32 {
        if self.of_leftover[leftover as usize][0] != module {
            let first = found.ids.len();
            found.ids.push(module);
            self.effect(leftover, found);
            let key = found.keys.intern(&found.ids[first..]);
            if key as usize == found.key_hashes.len() {
                let leaves = found.ids[first + 1..].iter().map(|&l| found.leaf_hashes[l as usize]);
                found.key_hashes.push(hash_unordered(module.into(), leaves));
                found
                    .key_doubts
                    .push(found.ids[first + 1..].iter().any(|&l| found.leaf_doubts[l as usize]));
            }
            found.ids.truncate(first);
            self.of_leftover[leftover as usize] = [module, key];
        }
        self.of_leftover[leftover as usize][1]
    }
}

/// A hash of `seed` and a set of hashes. The shifts keep sums of products from cancelling.
fn hash_unordered(seed: u64, hashes: impl Iterator<Item = u64>) -> u64 {
    const ODD: u64 = 0xd6e8_feb8_6659_fd93;
    let mix = |value: u64| (0..3).fold(value, |value, _| (value ^ value >> 32).wrapping_mul(ODD));
    mix(hashes.fold(mix(!seed), u64::wrapping_add))
}
