//! Minimisation by partition refinement.
//!
//! A block is split by its states' edges. Its largest part keeps the block's number, and only
//! the predecessors of the other parts are looked at again. As in Hopcroft's algorithm a state
//! then moves a logarithmic number of times, and ranges never have to be cut into letters.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Dfa, Edge, push_joined};
use crate::error::Error;
use crate::intern::Lists;
use crate::limits::Budget;

/// The block of the states from which nothing is accepted.
const DEAD: u32 = u32::MAX;

impl Dfa {
    /// The smallest equal automaton. It has no dead or unreachable state, and equal languages give
    /// equal values. Its states are numbered breadth first, except that those of a literal follow
    /// each other, which the matcher reads fastest.
    pub fn minimize(&self, budget: &Budget) -> Result<Self, Error> {
        budget.spend(self.len() + self.all_edges().len())?;
        let backwards = self.states().flat_map(|s| self.edges(s).iter().map(move |e| (e.to, s)));
        let predecessors = Lists::grouped(self.len(), backwards);
        let mut partition = Partition::new(self, &predecessors);
        if partition.block_of[0] == DEAD {
            return Ok(Self::nothing());
        }
        let mut edges = Vec::with_capacity(self.all_edges().len());
        let (mut keyed, mut parts, mut moved) = (Vec::with_capacity(self.len()), vec![], vec![]);
        while let Some(block) = partition.queue.pop_front() {
            let Block { start, stale_end, end } = partition.blocks[block as usize];
            parts.clear();
            if stale_end == start + 1 {
                budget.spend(2)?;
                parts.push(start..stale_end);
            } else {
                edges.clear();
                keyed.clear();
                for &state in &partition.states[start..stale_end] {
                    let first = edges.len();
                    self.edges_to_blocks(state, &partition.block_of, &mut edges);
                    let hash = edges[first..].iter().fold(0, mix);
                    keyed.push(Keyed { hash, state, edges: first..edges.len() });
                }
                budget.spend(edges.len() + 2 * keyed.len())?;
                let key = |keyed: &Keyed| &edges[keyed.edges.clone()];
                keyed.sort_unstable_by_key(|keyed| keyed.hash);
                for run in keyed.chunk_by_mut(|a, b| a.hash == b.hash) {
                    run.sort_unstable_by_key(key);
                }
                let mut at = start;
                for equal in keyed.chunk_by(|a, b| a.hash == b.hash && key(a) == key(b)) {
                    parts.push(at..at + equal.len());
                    for &Keyed { state, .. } in equal {
                        partition.states[at] = state;
                        partition.place[state as usize] = at;
                        at += 1;
                    }
                }
            }
            // The others have no edge into a block made since their last split; these all have.
            parts.extend((stale_end < end).then_some(stale_end..end));
            partition.split(block, &parts, &mut moved);
            for state in moved.drain(..) {
                predecessors.get(state).iter().for_each(|&from| partition.mark_stale(from));
            }
        }
        Ok(self.quotient(&partition))
    }

    fn edges_to_blocks(&self, state: u32, block_of: &[u32], out: &mut Vec<Edge>) {
        let first = out.len();
        for edge in self.edges(state) {
            let to = block_of[edge.to as usize];
            if to != DEAD {
                push_joined(out, first, Edge { to, ..*edge });
            }
        }
    }

    fn quotient(&self, partition: &Partition) -> Self {
        let mut numbers = vec![None; partition.blocks.len()];
        let mut waiting = VecDeque::from([partition.block_of[0]]);
        let mut minimal = Self::with_capacity(numbers.len(), self.all_edges().len());
        let mut edges = Vec::new();
        while let Some(block) = waiting.pop_front() {
            let number @ None = &mut numbers[block as usize] else { continue };
            let state = partition.states[partition.blocks[block as usize].start];
            self.edges_to_blocks(state, &partition.block_of, &mut edges);
            match edges[..] {
                [Edge { lo, hi, to }] if lo == hi => waiting.push_front(to),
                _ => waiting.extend(edges.iter().map(|edge| edge.to)),
            }
            *number = Some(minimal.push_state(self.accepts_in(state), edges.drain(..)));
        }
        for edge in minimal.edges.items_mut() {
            edge.to = numbers[edge.to as usize].expect("it has waited");
        }
        minimal
    }
}

/// A stale state, and where its edges to blocks are kept.
struct Keyed {
    /// Of those edges, so that most comparisons need not read them.
    hash: u32,
    state: u32,
    edges: Range<usize>,
}

fn mix(hash: u32, edge: &Edge) -> u32 {
    (hash ^ edge.lo ^ edge.hi.rotate_left(8) ^ edge.to.rotate_left(16)).wrapping_mul(0x9E37_79B9)
}

/// A range of [`Partition::states`]. Those before `stale_end` must be compared again.
#[derive(Clone, Copy)]
struct Block {
    start: usize,
    stale_end: usize,
    end: usize,
}

struct Partition {
    states: Vec<u32>,
    place: Vec<usize>,
    block_of: Vec<u32>,
    blocks: Vec<Block>,
    /// The blocks that have stale states.
    queue: VecDeque<u32>,
}

impl Partition {
    /// Two blocks, both stale: the accepting states, and the others that lead to one.
    fn new(dfa: &Dfa, predecessors: &Lists<u32>) -> Self {
        let mut states = Vec::with_capacity(dfa.len());
        states.extend(dfa.states().filter(|&state| dfa.accepts_in(state)));
        let accepting = states.len();
        let mut block_of = vec![DEAD; dfa.len()];
        let mut place = vec![0; dfa.len()];
        states.iter().for_each(|&state| block_of[state as usize] = 0);
        let mut next = 0;
        while let Some(&state) = states.get(next) {
            place[state as usize] = next;
            next += 1;
            for &from in predecessors.get(state) {
                if block_of[from as usize] == DEAD {
                    block_of[from as usize] = 1;
                    states.push(from);
                }
            }
        }
        let stale = |start, end| Block { start, stale_end: end, end };
        let mut blocks = Vec::with_capacity(states.len() + 1);
        blocks.extend([stale(0, accepting), stale(accepting, states.len())]);
        Self { states, place, block_of, blocks, queue: VecDeque::from([0, 1]) }
    }

    fn split(&mut self, block: u32, parts: &[Range<usize>], moved: &mut Vec<u32>) {
        let largest = parts.iter().max_by_key(|part| part.len());
        for part in parts {
            let fresh = Block { start: part.start, stale_end: part.start, end: part.end };
            if Some(part) == largest {
                self.blocks[block as usize] = fresh;
                continue;
            }
            for &state in &self.states[part.clone()] {
                self.block_of[state as usize] = self.blocks.len() as u32;
                moved.push(state);
            }
            self.blocks.push(fresh);
        }
    }

    fn mark_stale(&mut self, state: u32) {
        let id = self.block_of[state as usize];
        let block = &mut self.blocks[id as usize];
        let place = self.place[state as usize];
        if place < block.stale_end || block.end - block.start == 1 {
            return;
        }
        if block.stale_end == block.start {
            self.queue.push_back(id);
        }
        self.states.swap(place, block.stale_end);
        self.place[self.states[place] as usize] = place;
        self.place[state as usize] = block.stale_end;
        block.stale_end += 1;
    }
}
