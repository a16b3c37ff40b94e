//! The quick way to read bytes: a lone head that has one way to go stays a lone head. It needs no
//! lists, no merging and no position after each byte. Most of a schema's text is read in that way,
//! and `step.rs` reads whatever is left.

use super::store::{DEAD, Frame, Full, NO_DEADLINE, NO_ITEM, Pair, PositionId, RecordId, Store};
use crate::format::Call;
use crate::format::register::{Action, is_done};
use crate::tables::Tables;

impl Store<'_> {
    /// Reads as many of the leading `bytes` as that can. If some are left, the position may be at
    /// the start of the module that reads the next one.
    #[inline(always)]
    pub fn glide(
        &mut self,
        tables: &Tables<'_>,
        position: PositionId,
        bytes: &mut &[u8],
    ) -> Result<PositionId, Full> {
        let &[start] = self.heads(position) else { return Ok(position) };
        let mut head = start;
        while !self.is_frame(head.1) || self.item_of(head.1) == NO_ITEM {
            let (state, ticks) = walk(tables, head.0, self.is_frame(head.1), bytes);
            head.0 = state;
            if ticks > 0 {
                let tick = Action { kind: Action::TICK, number: ticks, ..Action::default() };
                let Some(frame) = self.frame_after(tables, head.1, tick)? else { return Ok(DEAD) };
                head.1 = frame;
            }
            let Some((&byte, rest)) = bytes.split_first() else { break };
            let automaton = &tables.core.automaton;
            let mut calls = tables.calls_on(state, byte.into());
            let (next, left) = match (automaton.next(state, byte.into()), calls.next()) {
                (Some(next), None) => (self.lone_arrival(tables, Pair(next, head.1))?, rest),
                (None, Some(call)) if calls.next().is_none() => {
                    (self.lone_call(tables, call, head.1)?, *bytes)
                }
                _ => break,
            };
            let Some(next) = next else { break };
            (head, *bytes) = (next, left);
        }
        if head == start {
            return Ok(position);
        }
        // A guard that holds here held on the way.
        if self.is_live(tables, head) { self.add_position(false, &[head]) } else { Ok(DEAD) }
    }

    /// The one head that a mark or a return leads to, if there is no other way on.
    #[inline(always)]
    fn lone_arrival(&mut self, tables: &Tables<'_>, head: Pair) -> Result<Option<Pair>, Full> {
        let (automaton, Pair(state, below)) = (&tables.core.automaton, head);
        if automaton.can_go_on(state) {
            return Ok(None);
        }
        let in_frame = self.is_frame(below);
        let marks = if in_frame { automaton.registers.marks_of(state) } else { &[] };
        Ok(match (marks, automaton.accepts_in(state)) {
            ([], true) if !in_frame || is_done(self.register(below)) => {
                let &[next] = self.pairs(self.node_of(below)) else { return Ok(None) };
                Some(next).filter(|next| !automaton.accepts_in(next.0))
            }
            ([mark], false) if mark.action.kind < Action::BEGIN_ITEM && rests(tables, mark.to) => {
                self.frame_after(tables, below, mark.action)?.map(|frame| Pair(mark.to, frame))
            }
            _ => None,
        })
    }

    /// The head at the start of the called module, if it has just one state to return to.
    #[inline(always)]
    fn lone_call(
        &mut self,
        tables: &Tables<'_>,
        call: &Call,
        below: RecordId,
    ) -> Result<Option<Pair>, Full> {
        let edge = Pair(call.to, below);
        if self.has_parts || !rests(tables, call.to) || !self.is_live(tables, edge) {
            return Ok(None);
        }
        let body = tables.core.automaton.registers.setup(call.module).0;
        let node = self.add_node(tables, body, &[edge], NO_DEADLINE)?;
        self.start_of(tables, call.module, node).map(Some)
    }

    /// The head at the start of a call of `module`, whose stacks are `node`.
    #[inline(always)]
    pub fn start_of(
        &mut self,
        tables: &Tables<'_>,
        module: u32,
        node: RecordId,
    ) -> Result<Pair, Full> {
        let (body, register) = tables.core.automaton.registers.setup(module);
        let start = tables.core.automaton.states_of(body).start;
        if register.is_empty() {
            return Ok(Pair(start, node));
        }
        self.scratch[..register.len()].copy_from_slice(register);
        let parts =
            Frame { node, earlier: NO_ITEM, items: 0, item: NO_ITEM, register_len: register.len() };
        Ok(Pair(start, self.add_frame(parts)?))
    }

    /// The frame after an action that concerns no item, if the register allows it.
    #[inline(always)]
    fn frame_after(
        &mut self,
        tables: &Tables<'_>,
        frame: RecordId,
        action: Action,
    ) -> Result<Option<RecordId>, Full> {
        let (parts, pool) = (self.open_frame(frame), tables.core.automaton.registers.pool);
        let is_allowed = action.apply(pool, &mut self.scratch[..parts.register_len]);
        is_allowed.then(|| self.add_frame(parts)).transpose()
    }

    #[inline(always)]
    fn is_live(&self, tables: &Tables<'_>, Pair(state, below): Pair) -> bool {
        !self.is_frame(below)
            || tables.core.automaton.registers.is_live(state, self.register(below))
    }
}

/// Whether a head that arrives in `state` brings no other with it.
#[inline(always)]
fn rests(tables: &Tables<'_>, state: u32) -> bool {
    let automaton = &tables.core.automaton;
    !automaton.accepts_in(state) && automaton.registers.marks_of(state).is_empty()
}

/// Reads the bytes that only move the head and count characters. Returns its state, and the count.
#[inline(always)]
fn walk(tables: &Tables<'_>, mut state: u32, in_frame: bool, bytes: &mut &[u8]) -> (u32, u32) {
    let (automaton, mut ticks) = (&tables.core.automaton, 0u32);
    while let Some((&byte, mut rest)) = bytes.split_first()
        && let Some(edge) = automaton.edge_on(state, byte.into())
    {
        let (mut next, mut counted) = (edge.to, 0);
        if tables.calls_on(state, byte.into()).next().is_some() {
            break;
        }
        if in_frame && let [mark, others @ ..] = automaton.registers.marks_of(next) {
            let only_ticks = others.is_empty()
                && mark.action.kind == Action::TICK
                && !automaton.can_go_on(next)
                && !automaton.accepts_in(next);
            if !only_ticks || !automaton.registers.marks_of(mark.to).is_empty() {
                break;
            }
            (next, counted) = (mark.to, mark.action.number);
        }
        if automaton.accepts_in(next) {
            break;
        }
        ticks = ticks.saturating_add(counted);
        // Most of a word takes one and the same edge.
        if next == state && automaton.calls_of(state).is_empty() {
            while let [byte, after @ ..] = rest
                && (edge.lo..=edge.hi).contains(&(*byte).into())
            {
                (rest, ticks) = (after, ticks.saturating_add(counted));
            }
        }
        (state, *bytes) = (next, rest);
    }
    (state, ticks)
}
