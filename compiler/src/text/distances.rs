//! How far each state is from the end of its module, in moves that use no letter.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cfgzip_runtime::format::register::{Action, COUNT, LENGTH, REQUIRED, number};
use cfgzip_runtime::format::{Automaton, Call, Edge, FIRST_LETTER, Mark};
use rustc_hash::FxHashSet;

use crate::intern::Lists;

pub(super) const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) enum Move {
    Read(Edge),
    Call(Call),
    Mark(Mark),
    Return,
}

pub(super) fn moves<'a>(
    automaton: &Automaton<'a>,
    state: u32,
) -> impl Iterator<Item = Move> + use<'a> {
    let reads = automaton.edges_of(state).iter().filter(|edge| edge.lo < FIRST_LETTER);
    (reads.copied().map(Move::Read))
        .chain(automaton.calls_of(state).iter().copied().map(Move::Call))
        .chain(automaton.registers.marks_of(state).iter().copied().map(Move::Mark))
        .chain(automaton.accepts_in(state).then_some(Move::Return))
}

#[derive(Debug)]
pub(super) struct Distances {
    /// The fewest moves, if the register asked for nothing.
    pub states: Vec<u64>,
    /// For a whole call. With a register that is an estimate, and more than for any call in it that
    /// the register forces.
    pub modules: Vec<u64>,
}

/// What a call of a module must get through, while distances are found.
struct Debt {
    has_start: bool,
    required: u64,
    others: u64,
    so_far: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    State(u32),
    Module(u32),
}

#[derive(Clone, Copy)]
enum Waiter {
    Move(u32, Move),
    Start { module: u32 },
    Slot { module: u32, action: Action },
}

impl Distances {
    /// Dijkstra's algorithm, in which a call is known once its module and its return state are, and
    /// a module once its start and enough of its slots are.
    pub fn new(automaton: &Automaton<'_>) -> Self {
        let (states, registers) = (automaton.state_count(), &automaton.registers);
        let index = |node| match node {
            Node::State(state) => state,
            Node::Module(module) => states as u32 + module,
        };
        let (mut waiting, mut debts, mut queue) = (Vec::new(), Vec::new(), BinaryHeap::new());
        for module in 0..automaton.module_count() as u32 {
            let (body, register) = registers.setup(module);
            let [required, others, so_far] =
                [REQUIRED, COUNT, LENGTH].map(|at| number(register, at));
            debts.push(Debt { has_start: false, required, others, so_far });
            waiting.push((automaton.states_of(body).start, Waiter::Start { module }));
            for state in automaton.states_of(module) {
                for step in moves(automaton, state) {
                    let mut wait_for =
                        |node| waiting.push((index(node), Waiter::Move(state, step)));
                    match step {
                        Move::Read(Edge { to, .. }) | Move::Mark(Mark { to, .. }) => {
                            wait_for(Node::State(to))
                        }
                        Move::Call(call) => [Node::Module(call.module), Node::State(call.to)]
                            .into_iter()
                            .for_each(wait_for),
                        Move::Return => queue.push(Reverse((0, Node::State(state)))),
                    }
                }
                let takes =
                    registers.marks_of(state).iter().filter(|it| it.action.kind == Action::TAKE);
                waiting.extend(
                    takes.map(|&Mark { action, to }| (to, Waiter::Slot { module, action })),
                );
            }
        }
        let waiting = Lists::grouped(states + debts.len(), waiting.iter().copied());
        let mut this = Self { states: vec![NEVER; states], modules: vec![NEVER; debts.len()] };
        let mut known_slots = FxHashSet::default();
        while let Some(Reverse((distance, node))) = queue.pop() {
            let own = match node {
                Node::State(state) => &mut this.states[state as usize],
                Node::Module(module) => &mut this.modules[module as usize],
            };
            if *own != NEVER {
                continue;
            }
            *own = distance;
            for &waiter in waiting.get(index(node)) {
                let (module, times) = match waiter {
                    Waiter::Move(from, step) => {
                        let entry = (this.of(step), Node::State(from));
                        queue.extend((entry.0 != NEVER).then_some(Reverse(entry)));
                        continue;
                    }
                    Waiter::Start { module } => {
                        debts[module as usize].has_start = true;
                        (module, 1)
                    }
                    Waiter::Slot { module, action }
                        if known_slots.insert((module, action.number)) =>
                    {
                        (module, debts[module as usize].pay(action, automaton, module))
                    }
                    Waiter::Slot { .. } => continue,
                };
                let debt = &mut debts[module as usize];
                debt.so_far =
                    debt.so_far.saturating_add(distance.saturating_mul(times)).min(NEVER - 1);
                if debt.has_start && debt.required == 0 && debt.others == 0 {
                    queue.push(Reverse((debt.so_far, Node::Module(module))));
                }
            }
        }
        this
    }

    /// The fewest moves to the end of the module when `step` is the first.
    pub fn of(&self, step: Move) -> u64 {
        let sum = |a: u64, b: u64| match a.max(b) {
            NEVER => NEVER,
            _ => a.saturating_add(b).min(NEVER - 2) + 1,
        };
        match step {
            Move::Read(Edge { to, .. }) | Move::Mark(Mark { to, .. }) => {
                sum(self.states[to as usize], 0)
            }
            Move::Call(call) => {
                sum(self.modules[call.module as usize], self.states[call.to as usize])
            }
            Move::Return => 0,
        }
    }
}

impl Debt {
    /// Uses a slot as often as that helps, and returns how often.
    fn pay(&mut self, take: Action, automaton: &Automaton<'_>, module: u32) -> u64 {
        let registers = &automaton.registers;
        let reopens =
            take.piece.of(registers.pool).iter().any(|it| (it[0]..=it[1]).contains(&take.number));
        let is_required = u64::from(take.number) < number(registers.setup(module).1, REQUIRED);
        let owed = if is_required { &mut self.required } else { &mut self.others };
        let times = if reopens && !is_required { *owed } else { (*owed).min(1) };
        *owed -= times;
        times
    }
}
