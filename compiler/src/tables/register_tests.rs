//! The tests that tokens put to a register, each stored once.

use std::hash::BuildHasher;

use cfgzip_runtime::format::Test;
use cfgzip_runtime::format::register::{Action, Guard, Word, least_length};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The test that every register passes.
pub(super) const ALWAYS: u32 = 0;
/// Not a test: what stands under it is doubted.
pub(super) const DOUBT: u32 = u32::MAX;

type Content = (Vec<Action>, Guard);

pub(super) struct Tests {
    list: Vec<Content>,
    ids: FxHashMap<Content, u32>,
}

impl Default for Tests {
    fn default() -> Self {
        let always = Content::default();
        Self { list: vec![always.clone()], ids: FxHashMap::from_iter([(always, ALWAYS)]) }
    }
}

impl Tests {
    pub fn intern(&mut self, mut actions: &[Action], mut guard: Guard) -> u32 {
        if actions.is_empty() && guard.kind == Guard::ALWAYS {
            return ALWAYS;
        }
        // A last slot need not be taken to see whether it can be.
        if let [before @ .., last] = actions
            && (last.kind, guard.kind) == (Action::TAKE, Guard::ALWAYS)
        {
            (actions, guard) = (before, Guard { kind: Guard::SLOT, number: last.number, ..guard });
        }
        *self.ids.entry((actions.to_vec(), guard)).or_insert_with_key(|content| {
            self.list.push(content.clone());
            self.list.len() as u32 - 1
        })
    }

    /// The test that asks only for `guard`, or else [`ALWAYS`].
    pub fn only(&self, guard: Guard) -> u32 {
        if guard.kind == Guard::ALWAYS {
            return ALWAYS;
        }
        self.ids.get(&(Vec::new(), guard)).copied().unwrap_or(ALWAYS)
    }

    /// A hash in which no id plays a part.
    pub fn hash(&self, test: u32) -> u64 {
        FxBuildHasher.hash_one(self.list.get(test as usize))
    }

    /// Numbers the tests by their content, and returns each one's new number.
    pub fn sort(&mut self) -> Vec<u32> {
        self.list.sort_unstable();
        let mut numbers = vec![ALWAYS; self.list.len()];
        for (content, number) in self.list.iter().zip(0..) {
            let id = self.ids.get_mut(content).expect("every test has an id");
            numbers[std::mem::replace(id, number) as usize] = number;
        }
        numbers
    }

    /// If a test only asks for room for some characters: how many are enough.
    pub fn room_needed(&self, test: u32, pool: &[Word]) -> Option<u32> {
        let (actions, guard) = self.list.get(test as usize)?;
        let ticks = match actions[..] {
            [] if guard.kind == Guard::LENGTHS => 0,
            [Action { kind: Action::TICK, number, .. }] => number,
            _ => return None,
        };
        match guard.kind {
            Guard::LENGTHS => {
                ticks.checked_add(least_length(guard.piece.of(pool), 0)?.try_into().ok()?)
            }
            // Ticks just before a return are those of a register that has no slots.
            _ => (guard.kind == Guard::ALWAYS || *guard == Guard::DONE).then_some(ticks),
        }
    }

    /// The tests as the artifact has them.
    pub fn flatten(&self) -> (Vec<Test>, Vec<Action>) {
        let (mut tests, mut all) = (Vec::new(), Vec::new());
        for (actions, guard) in self.list.iter().chain([&Content::default()]) {
            tests.push(Test { first_action: all.len() as u32, guard: *guard });
            all.extend_from_slice(actions);
        }
        (tests, all)
    }
}
