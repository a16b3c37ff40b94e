//! The subset construction.

use super::{Dfa, Edge, Nfa, push_joined};
use crate::error::Error;
use crate::intern::{Interner, Lists};
use crate::limits::Budget;

/// The work allowed for each state allowed, beside the work of reading the input once.
const WORK_PER_STATE: usize = 1_000;
const UNKNOWN: u32 = u32::MAX;

impl Nfa {
    /// An equal DFA, not yet minimal; `None` when it would take more than `max_states` states, or
    /// more work than so many states should.
    pub fn determinize(&self, max_states: usize, budget: &Budget) -> Result<Option<Dfa>, Error> {
        budget.spend(self.size())?;
        let edges = Lists::grouped(self.len(), self.edges.iter().copied());
        let mut subsets = Subsets::new(self, &edges);
        let mut work_left = max_states.saturating_mul(WORK_PER_STATE).saturating_add(self.size());
        let mut dfa = Dfa::with_capacity(self.len(), self.edges.len());
        let (mut leaving, mut open, mut targets, mut out) = (vec![], vec![], vec![], vec![]);
        subsets.reached_from(&[0]);
        while dfa.len() < subsets.closed.len() {
            let members = subsets.closed.get(dfa.len() as u32);
            let accepting = members.iter().any(|&state| self.accepting[state as usize]);
            leaving.clear();
            members.iter().for_each(|&state| leaving.extend_from_slice(edges.get(state)));
            leaving.sort_unstable_by_key(|edge: &Edge| edge.lo);
            subsets.work += leaving.len() + 4;

            // Sweeps the labels upwards; `open` holds the edges that cover `lo`.
            let (mut next, mut lo) = (0, 0);
            while (next < leaving.len() || !open.is_empty()) && subsets.work <= work_left {
                if open.is_empty() {
                    let edge = leaving[next];
                    // Most edges overlap no other.
                    if leaving.get(next + 1).is_none_or(|after| after.lo > edge.hi) {
                        let to = subsets.reached_from(&[edge.to]);
                        push_joined(&mut out, 0, Edge { to, ..edge });
                        next += 1;
                        continue;
                    }
                    lo = edge.lo;
                }
                while leaving.get(next).is_some_and(|edge| edge.lo == lo) {
                    open.push(leaving[next]);
                    next += 1;
                }
                let before_next = leaving.get(next).map_or(u32::MAX, |edge| edge.lo - 1);
                let hi = open.iter().fold(before_next, |hi, edge: &Edge| hi.min(edge.hi));
                targets.clear();
                targets.extend(open.iter().map(|edge| edge.to));
                targets.sort_unstable();
                targets.dedup();
                push_joined(&mut out, 0, Edge { lo, hi, to: subsets.reached_from(&targets) });
                open.retain(|edge| edge.hi > hi);
                lo = hi + 1;
                subsets.work += open.len();
            }
            dfa.push_state(accepting, out.drain(..));

            let work = std::mem::take(&mut subsets.work);
            budget.spend(work)?;
            if subsets.closed.len() > max_states || work > work_left {
                return Ok(None);
            }
            work_left -= work;
            budget.check_memory(subsets.heap_bytes() + dfa.edges.heap_bytes())?;
        }
        Ok(Some(dfa))
    }

    /// An equal NFA without skips: whether each state accepts, and its edges.
    pub fn without_skips(&self, budget: &Budget) -> Result<Vec<(bool, Vec<Edge>)>, Error> {
        let edges = Lists::grouped(self.len(), self.edges.iter().copied());
        let mut subsets = Subsets::new(self, &edges);
        let (mut states, mut edge_count) = (Vec::new(), 0);
        subsets.reached_from(&[0]);
        while states.len() < subsets.closed.len() {
            let members = subsets.closed.get(states.len() as u32);
            let accepting = members.iter().any(|&state| self.accepting[state as usize]);
            let mut leaving: Vec<Edge> =
                members.iter().flat_map(|&state| edges.get(state)).copied().collect();
            leaving.iter_mut().for_each(|edge| edge.to = subsets.reached_from(&[edge.to]));
            edge_count += leaving.len();
            budget.spend(leaving.len() + std::mem::take(&mut subsets.work))?;
            budget.check_memory(subsets.heap_bytes() + edge_count * size_of::<Edge>())?;
            states.push((accepting, leaving));
        }
        Ok(states)
    }
}

/// The DFA's states: sets of NFA states, closed under skips.
struct Subsets {
    skips: Lists<u32>,
    /// A state that neither accepts nor reads does not tell two sets apart.
    matters: Vec<bool>,
    closed: Interner<u32>,
    /// The closures already taken: of one state, and of several.
    of_state: Vec<u32>,
    kernels: Interner<u32>,
    of_kernel: Vec<u32>,
    seen: Vec<bool>,
    members: Vec<u32>,
    work: usize,
}

impl Subsets {
    fn new(nfa: &Nfa, edges: &Lists<Edge>) -> Self {
        let matters = nfa.accepting.iter().zip(edges.iter());
        Self {
            skips: Lists::grouped(nfa.len(), nfa.skips.iter().copied()),
            matters: matters.map(|(&accepting, edges)| accepting || !edges.is_empty()).collect(),
            closed: Interner::with_capacity(nfa.len(), nfa.len()),
            of_state: vec![UNKNOWN; nfa.len()],
            kernels: Interner::default(),
            of_kernel: Vec::new(),
            seen: vec![false; nfa.len()],
            members: Vec::new(),
            work: 0,
        }
    }

    /// The DFA state for a sorted set of NFA states.
    fn reached_from(&mut self, kernel: &[u32]) -> u32 {
        if let [state] = *kernel {
            if self.of_state[state as usize] == UNKNOWN {
                self.of_state[state as usize] = self.close(kernel);
            }
            return self.of_state[state as usize];
        }
        let id = self.kernels.intern(kernel) as usize;
        if id == self.of_kernel.len() {
            let closed = self.close(kernel);
            self.of_kernel.push(closed);
        }
        self.of_kernel[id]
    }

    fn close(&mut self, kernel: &[u32]) -> u32 {
        self.members.clear();
        self.members.extend_from_slice(kernel);
        kernel.iter().for_each(|&state| self.seen[state as usize] = true);
        let mut next = 0;
        while let Some(&state) = self.members.get(next) {
            next += 1;
            for &to in self.skips.get(state) {
                if !std::mem::replace(&mut self.seen[to as usize], true) {
                    self.members.push(to);
                }
            }
            self.work += 1 + self.skips.get(state).len() / 4;
        }
        self.members.iter().for_each(|&state| self.seen[state as usize] = false);
        self.members.retain(|&state| self.matters[state as usize]);
        self.members.sort_unstable();
        self.closed.intern(&self.members)
    }

    fn heap_bytes(&self) -> usize {
        self.closed.heap_bytes() + self.kernels.heap_bytes()
    }
}
