//! What a byte does to a head, where it can do only one thing. `matcher/glide.rs` takes such moves.

use super::Tables;
use crate::format::register::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The head cannot read the byte.
    Dies,
    /// It goes to `to`.
    Goes,
    /// The same, and counts a character.
    Ticks,
    /// It goes to `to`, by the mark with the number `by`.
    Acts,
    /// Its module returns.
    Returns,
    /// It goes to `to`, and its module returns as well.
    Forks,
    /// It calls the module `by`, which starts in `to`, reads the byte, and will return to `back`.
    Calls,
    /// The same, where its own module can only return afterwards.
    CallsLast,
    /// Anything else.
    Other,
}

/// The move on the bytes from `first` to `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub kind: Kind,
    pub first: u8,
    pub last: u8,
    pub to: u32,
    pub by: u32,
    pub back: u32,
}

impl Move {
    /// The move on `byte`. Its range may leave out other bytes that do the same.
    #[inline(always)]
    pub fn find(tables: &Tables<'_>, state: u32, byte: u8) -> Self {
        let (automaton, registers) = (&tables.core.automaton, &tables.core.automaton.registers);
        let only = |kind, to, by| Self { kind, first: byte, last: byte, to, by, back: 0 };
        let calls = automaton.calls_of(state);
        let mut callers = tables.calls_on(state, byte.into());
        let edge = match (automaton.edge_on(state, byte.into()), callers.next()) {
            (None, None) => return only(Kind::Dies, 0, 0),
            (Some(edge), None) => edge,
            (None, Some(call)) if callers.next().is_none() => {
                let kind = match arrival(tables, call.to) {
                    Kind::Goes if is_whole_call(tables, call.module, byte) => {
                        return only(Kind::Goes, call.to, 0);
                    }
                    Kind::Goes => Kind::Calls,
                    Kind::Returns => Kind::CallsLast,
                    _ => Kind::Other,
                };
                let start = automaton.states_of(registers.setup(call.module).0).start;
                return Self { back: call.to, ..only(kind, start, call.module) };
            }
            _ => return only(Kind::Other, 0, 0),
        };
        let found = match (arrival(tables, edge.to), registers.marks_of(edge.to)) {
            (Kind::Acts, [mark]) if arrival(tables, mark.to) == Kind::Goes => match mark.action {
                Action { kind: Action::TICK, number: 1, .. } => only(Kind::Ticks, mark.to, 0),
                Action { kind: Action::BEGIN_ITEM.., .. } => only(Kind::Other, 0, 0),
                _ => only(Kind::Acts, mark.to, registers.states[edge.to as usize].first_mark),
            },
            (Kind::Acts, _) => only(Kind::Other, 0, 0),
            (kind, _) => only(kind, edge.to, 0),
        };
        match calls {
            [] => Self { first: edge.lo as u8, last: edge.hi.min(255) as u8, ..found },
            _ => found,
        }
    }
}

/// What happens to a head that arrives in `state`. Module 0 never returns.
#[inline(always)]
fn arrival(tables: &Tables<'_>, state: u32) -> Kind {
    let automaton = &tables.core.automaton;
    let returns = automaton.accepts_in(state) && state >= automaton.modules[1];
    match (automaton.registers.marks_of(state).is_empty(), returns) {
        (true, false) => Kind::Goes,
        (true, true) if automaton.can_go_on(state) => Kind::Forks,
        (true, true) => Kind::Returns,
        (false, false) if !automaton.can_go_on(state) => Kind::Acts,
        _ => Kind::Other,
    }
}

/// Whether `module` has no register, and can only return after `byte`, as after a lone space.
#[inline(always)]
fn is_whole_call(tables: &Tables<'_>, module: u32, byte: u8) -> bool {
    let automaton = &tables.core.automaton;
    let start = automaton.states_of(module).start;
    automaton.registers.setup(module).1.is_empty()
        && automaton.calls_of(start).is_empty()
        && (automaton.next(start, byte.into()))
            .is_some_and(|end| automaton.accepts_in(end) && !automaton.can_go_on(end))
}
