//! Random texts: a walk through the automaton that wanders for a while, then heads for the end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cfgzip_runtime::format::{Automaton, Edge, FIRST_LETTER};
use fastrand::Rng;

use crate::error::{Error, ErrorKind};
use crate::intern::Lists;

/// A sample wanders for up to this many moves; each one draws its own number.
const MAX_WANDER: u32 = 400;
/// The most moves in one sample. A wandering move is skipped if its way to the end is far longer
/// than the shortest.
const MAX_MOVES: u64 = 1 << 26;
const MAX_DETOUR: u64 = 5_000;
const NEVER: u64 = u64::MAX;

/// For each state, the fewest moves to the end of its module, using no letter.
#[derive(Debug)]
pub(super) struct Distances(pub Vec<u64>);

#[derive(Clone, Copy)]
pub(super) enum Move {
    Read(Edge),
    Call { start: u32, to: u32 },
    Return,
}

pub(super) fn moves<'a>(
    automaton: &'a Automaton<'_>,
    state: u32,
) -> impl Iterator<Item = Move> + 'a {
    let reads = automaton.edges_of(state).iter().filter(|edge| edge.lo < FIRST_LETTER);
    let calls = automaton.calls_of(state).iter();
    (reads.map(|&edge| Move::Read(edge)))
        .chain(calls.map(|c| Move::Call { start: automaton.states_of(c.module).start, to: c.to }))
        .chain(automaton.accepts_in(state).then_some(Move::Return))
}

impl Distances {
    /// Dijkstra's algorithm, in which a call is known once its module and its return state are.
    pub fn new(automaton: &Automaton<'_>) -> Self {
        let mut waiting = Vec::new();
        let mut queue = BinaryHeap::new();
        for state in 0..automaton.state_count() as u32 {
            for step in moves(automaton, state) {
                match step {
                    Move::Read(edge) => waiting.push((edge.to, (state, step))),
                    Move::Call { start, to } => {
                        waiting.extend([start, to].map(|on| (on, (state, step))))
                    }
                    Move::Return => queue.push(Reverse((0, state))),
                }
            }
        }
        let waiting = Lists::grouped(automaton.state_count(), waiting.iter().copied());
        let mut distances = Self(vec![NEVER; automaton.state_count()]);
        while let Some(Reverse((distance, state))) = queue.pop() {
            if distances.0[state as usize] == NEVER {
                distances.0[state as usize] = distance;
                let known =
                    waiting.get(state).iter().map(|&(from, step)| (distances.of(step), from));
                queue.extend(known.filter(|entry| entry.0 != NEVER).map(Reverse));
            }
        }
        distances
    }

    /// The fewest moves to the end of the module when `step` is the first.
    pub fn of(&self, step: Move) -> u64 {
        let sum = |a: u64, b: u64| match a.max(b) {
            NEVER => NEVER,
            _ => a.saturating_add(b).min(NEVER - 2) + 1,
        };
        match step {
            Move::Read(edge) => sum(self.0[edge.to as usize], 0),
            Move::Call { start, to } => sum(self.0[start as usize], self.0[to as usize]),
            Move::Return => 0,
        }
    }
}

/// A random text.
pub(super) fn sample(
    automaton: &Automaton<'_>,
    distances: &Distances,
    seed: u64,
) -> Result<Vec<u8>, Error> {
    let problem = match distances.0[0] {
        NEVER => Some("every text of the grammar holds a token that has no spelling"),
        MAX_MOVES.. => Some("even the shortest text of the grammar is too long to sample"),
        _ => None,
    };
    if let Some(message) = problem {
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let mut rng = Rng::with_seed(seed);
    let mut wander = rng.u32(1..=MAX_WANDER);
    let (mut text, mut stack, mut options) = (Vec::new(), vec![0], Vec::new());
    while let Some(state) = stack.pop() {
        let longest = distances.0[state as usize] + if wander > 0 { MAX_DETOUR } else { 0 };
        options.clear();
        options.extend(moves(automaton, state).filter(|&step| distances.of(step) <= longest));
        wander = wander.saturating_sub((options.len() > 1).into());
        // Each way onward is equally likely, however many ranges of bytes lead there, except that
        // plain ASCII is favoured.
        let chosen = options.iter().map(|&step| (rng.f64().powf(rarity(step, &options)), step));
        match chosen.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(Move::Return, |best| best.1) {
            Move::Read(edge) => {
                text.push(rng.u32(edge.lo..=edge.hi.min(FIRST_LETTER - 1)) as u8);
                stack.push(edge.to);
            }
            Move::Call { start, to } => stack.extend([to, start]),
            Move::Return => {}
        }
    }
    Ok(text)
}

/// One over the weight of `step` among `options`.
fn rarity(step: Move, options: &[Move]) -> f64 {
    let Move::Read(edge) = step else { return 1.0 };
    let alike = options.iter().filter(|other| matches!(other, Move::Read(e) if e.to == edge.to));
    let by_bytes = match (edge.lo, edge.hi) {
        (0x80.., _) | (_, ..0x20) => 12.0,
        (lo, hi) if hi - lo >= 9 => 0.25,
        _ => 1.0,
    };
    by_bytes * alike.count() as f64
}
