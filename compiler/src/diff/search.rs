//! A breadth-first walk of both grammars over the same texts.
//!
//! Texts that leave both in the same positions are walked on only once. Recursion makes the
//! positions endless, so one walk tells stacks apart only down to a given depth.

use std::collections::VecDeque;

use cfgzip_runtime::format::FIRST_LETTER;
use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{Machine, StateId};
use crate::Recognizer;
use crate::error::Error;
use crate::limits::Budget;
use crate::show::{oddness, plainest_byte};

/// An index into [`Stacks::frames`].
type Stack = u32;
const EMPTY: Stack = 0;
/// The bottom of a stack whose deeper frames were dropped.
const CUT: Stack = 1;

/// Every state, with its stack, that a text can leave one grammar in. Sorted.
type Heads = Vec<(StateId, Stack)>;

/// Texts that are this ambiguous are not walked on from.
const MOST_HEADS: usize = 5_000;
const LONGEST_ENDING: u64 = 1 << 20;

struct Stacks {
    /// (return state, the stack below).
    frames: Vec<(StateId, Stack)>,
    ids: FxHashMap<(StateId, Stack), Stack>,
}

impl Stacks {
    fn push(&mut self, state: StateId, below: Stack) -> Stack {
        *self.ids.entry((state, below)).or_insert_with(|| {
            self.frames.push((state, below));
            self.frames.len() as Stack - 1
        })
    }

    /// The return states, from the top down.
    fn states(&self, stack: Stack) -> impl Iterator<Item = StateId> {
        let frame = |stack: Stack| (stack > CUT).then(|| self.frames[stack as usize]);
        std::iter::successors(frame(stack), move |&(_, below)| frame(below)).map(|(state, _)| state)
    }

    fn cut(&mut self, stack: Stack, depth: usize) -> Stack {
        if self.states(stack).nth(depth).is_none() {
            return stack;
        }
        let top: Vec<_> = self.states(stack).take(depth).collect();
        top.into_iter().rev().fold(CUT, |below, state| self.push(state, below))
    }
}

/// A text that is still to be walked on from. Index 0 of each pair is the old grammar.
struct Visit {
    /// An index into [`Walk::texts`].
    text: usize,
    length: usize,
    heads: [Heads; 2],
    /// Whether a longer text might be accepted by that grammar alone.
    open: [bool; 2],
}

/// Where one grammar can go from its heads.
#[derive(Default)]
struct Moves {
    accepts: bool,
    has_letter: bool,
    /// (first byte, last byte, head).
    edges: Vec<(u32, u32, (StateId, Stack))>,
}

pub(super) struct Search<'a> {
    machine: &'a Machine,
    grammars: [&'a Recognizer; 2],
    stacks: Stacks,
    budget: &'a Budget,
    /// For each grammar, the shortest text found that it alone accepts.
    pub witnesses: [Option<Vec<u8>>; 2],
    /// For each grammar, a length below which every text that it alone accepts would have been
    /// found. `usize::MAX` proves that there is none.
    pub searched_below: [usize; 2],
    pub visits: usize,
}

/// The state of one walk.
struct Walk {
    stack_depth: usize,
    /// Each text as (a shorter text, one more byte). The first is the empty text.
    texts: Vec<(usize, u8)>,
    queue: VecDeque<Visit>,
    seen: FxHashSet<([Heads; 2], [bool; 2])>,
    /// The length of the shortest text that was passed over without proof.
    first_gap: [usize; 2],
    /// Whether a deeper look at stacks would have passed over less.
    merged_stacks: bool,
    bytes: usize,
}

impl Walk {
    fn pass_over(&mut self, open: [bool; 2], length: usize) {
        for side in (0..2).filter(|&side| open[side]) {
            self.first_gap[side] = self.first_gap[side].min(length);
        }
    }

    fn spell(&self, text: usize) -> Vec<u8> {
        let links = std::iter::successors(Some(text), |&at| Some(self.texts[at].0));
        let mut bytes: Vec<_> =
            links.take_while(|&at| at != 0).map(|at| self.texts[at].1).collect();
        bytes.reverse();
        bytes
    }
}

impl<'a> Search<'a> {
    pub fn new(grammars: [&'a Recognizer; 2], machine: &'a Machine, budget: &'a Budget) -> Self {
        let stacks = Stacks { frames: vec![(0, EMPTY); 2], ids: FxHashMap::default() };
        let (witnesses, searched_below) = Default::default();
        Self { machine, grammars, stacks, budget, witnesses, searched_below, visits: 0 }
    }

    /// Walks with ever deeper stacks until both directions are settled. It also ends when the budget
    /// does, with what it has found.
    pub fn run(&mut self) {
        let mut stack_depth = 0;
        loop {
            let open = [0, 1].map(|side| {
                self.witnesses[side].is_none() && self.searched_below[side] < usize::MAX
            });
            let mut walk = Walk {
                stack_depth,
                texts: Vec::new(),
                queue: VecDeque::new(),
                seen: FxHashSet::default(),
                first_gap: [usize::MAX; 2],
                merged_stacks: false,
                bytes: 0,
            };
            let heads = self.machine.starts.map(|start| vec![(start, EMPTY)]);
            if self.enqueue(&mut walk, (0, 0), Visit { text: 0, length: 0, heads, open }).is_err() {
                return;
            }
            let mut result = Ok(());
            while result.is_ok()
                && let Some(visit) = walk.queue.pop_front()
            {
                result = self
                    .visit(&mut walk, &visit)
                    .inspect_err(|_| walk.pass_over(open, visit.length));
            }
            for side in (0..2).filter(|&side| open[side]) {
                self.searched_below[side] = self.searched_below[side].max(walk.first_gap[side]);
            }
            if result.is_err() || !walk.merged_stacks {
                return;
            }
            stack_depth += 1 + stack_depth / 2;
        }
    }

    fn visit(&mut self, walk: &mut Walk, visit: &Visit) -> Result<(), Error> {
        self.visits += 1;
        let (Some(old), Some(new)) = (self.moves(&visit.heads[0])?, self.moves(&visit.heads[1])?)
        else {
            walk.pass_over(visit.open, visit.length);
            return Ok(());
        };
        let moves = [old, new];
        let mut open = visit.open;
        if moves.iter().any(|moves| moves.has_letter) {
            walk.pass_over(open, visit.length);
        }
        for side in 0..2 {
            // The other grammar's token might be spelled by what follows, or by nothing.
            open[side] &= !moves[1 - side].has_letter;
            if open[side] && moves[side].accepts && !moves[1 - side].accepts {
                self.offer(walk, side, visit.text, &[]);
            }
        }
        let edges = || moves.iter().flat_map(|moves| &moves.edges);
        let mut cuts: Vec<_> = edges().flat_map(|&(lo, hi, _)| [lo, hi + 1]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        self.budget.spend(cuts.len() * (1 + edges().count() / 4))?;
        let mut bytes: Vec<_> =
            cuts.windows(2).filter_map(|cut| plainest_byte(cut[0], cut[1] - 1)).collect();
        bytes.sort_by_key(|&byte| oddness(byte));
        for byte in bytes {
            let heads = moves.each_ref().map(|moves| {
                let taken =
                    moves.edges.iter().filter(|(lo, hi, _)| (*lo..=*hi).contains(&byte.into()));
                sorted(taken.map(|&(.., head)| head).collect())
            });
            let next = Visit { text: walk.texts.len(), length: visit.length + 1, heads, open };
            self.enqueue(walk, (visit.text, byte), next)?;
        }
        Ok(())
    }

    fn enqueue(
        &mut self,
        walk: &mut Walk,
        link: (usize, u8),
        mut visit: Visit,
    ) -> Result<(), Error> {
        for side in 0..2 {
            let (own, other) = (&visit.heads[side], &visit.heads[1 - side]);
            let can_be_shorter =
                self.witnesses[side].as_ref().is_none_or(|best| visit.length < best.len());
            visit.open[side] &=
                can_be_shorter && own.iter().any(|head| other.binary_search(head).is_err());
        }
        if visit.open == [false; 2] {
            return Ok(());
        }
        let head_count = visit.heads[0].len() + visit.heads[1].len();
        self.budget.spend(20 + head_count * (2 + walk.stack_depth))?;
        let key = visit.heads.each_ref().map(|heads| {
            let cut = |&(state, stack)| (state, self.stacks.cut(stack, walk.stack_depth));
            sorted(heads.iter().map(cut).collect())
        });
        let is_exact = key == visit.heads;
        if !walk.seen.insert((key, visit.open)) {
            if !is_exact {
                walk.merged_stacks = true;
                walk.pass_over(visit.open, visit.length);
            }
            return Ok(());
        }
        walk.texts.push(link);
        walk.bytes += 256 + 16 * head_count;
        self.budget.check_memory(walk.bytes + 32 * self.stacks.frames.len())?;
        match visit.heads.iter().position(Vec::is_empty) {
            Some(refusing) => match self.ending(&visit.heads[1 - refusing])? {
                Some(ending) => self.offer(walk, 1 - refusing, visit.text, &ending),
                None => walk.pass_over(visit.open, visit.length),
            },
            None => walk.queue.push_back(visit),
        }
        Ok(())
    }

    fn offer(&mut self, walk: &Walk, side: usize, text: usize, ending: &[u8]) {
        let witness = [&walk.spell(text), ending].concat();
        if self.witnesses[side].as_ref().is_none_or(|best| witness.len() < best.len()) {
            self.witnesses[side] = Some(witness);
        }
    }

    /// Follows calls and returns from `heads`. Gives up if there are too many ways to.
    fn moves(&mut self, heads: &Heads) -> Result<Option<Moves>, Error> {
        let mut moves = Moves::default();
        let (mut pending, mut seen) = (heads.clone(), FxHashSet::default());
        while let Some((id, stack)) = pending.pop() {
            if !seen.insert((id, stack)) {
                continue;
            }
            let state = &self.machine.states[id as usize];
            self.budget.spend(5 + state.edges.len() + 5 * state.calls.len())?;
            if seen.len() > MOST_HEADS {
                return Ok(None);
            }
            match stack {
                _ if !state.accepting => {}
                EMPTY => moves.accepts = true,
                _ => pending.push(self.stacks.frames[stack as usize]),
            }
            for &(callee, to) in &state.calls {
                let is_tail_call = self.machine.states[to as usize].only_returns();
                pending
                    .push((callee, if is_tail_call { stack } else { self.stacks.push(to, stack) }));
            }
            moves.has_letter |= state.edges.last().is_some_and(|edge| edge.hi >= FIRST_LETTER);
            moves.edges.extend(state.edges.iter().map(|edge| (edge.lo, edge.hi, (edge.to, stack))));
        }
        Ok(Some(moves))
    }

    /// A short text that completes the one that led to `heads`.
    fn ending(&self, heads: &Heads) -> Result<Option<Vec<u8>>, Error> {
        let to_finish = |&(state, stack): &(StateId, Stack)| {
            let states = std::iter::once(state).chain(self.stacks.states(stack));
            states.map(|state| self.machine.origins[state as usize])
        };
        let distance = |head| {
            to_finish(head)
                .map(|(side, state)| self.grammars[side].distance(state))
                .fold(0, u64::saturating_add)
        };
        let nearest = heads.iter().map(|head| (distance(head), head)).min();
        let Some((distance, head)) = nearest.filter(|&(distance, _)| distance <= LONGEST_ENDING)
        else {
            return Ok(None);
        };
        self.budget.spend((5 + heads.len()) * distance as usize)?;
        let mut ending = Vec::new();
        to_finish(head)
            .for_each(|(side, state)| self.grammars[side].push_ending(state, &mut ending));
        Ok(Some(ending))
    }
}

fn sorted(mut heads: Heads) -> Heads {
    heads.sort_unstable();
    heads.dedup();
    heads
}
