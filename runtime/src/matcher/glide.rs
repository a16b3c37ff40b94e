//! The quick way to read bytes: a lone head that has one way to go stays a lone head. It needs no
//! lists, no merging and no position after each byte. A second head, as after a number's digit, is
//! dropped at the first byte that it cannot read. Most of a schema's text is read in that way, and
//! `step.rs` reads whatever is left.

use super::store::{DEAD, Full, NO_DEADLINE, NO_ITEM, Pair, PositionId, RecordId, Store};
use crate::format::register::{Action, is_done};
use crate::tables::{Kind, Move, Needs, Offers, Tables};

/// Where a move leads.
enum Next {
    Head(Pair),
    /// The head in the module, and the one that it has returned to.
    Both([Pair; 2]),
    Dead,
    Unknown,
}

impl Store<'_> {
    /// Reads as many of the leading `bytes` as that can, or all if they lead nowhere. If some are
    /// left, the position may be at the start of the module that reads the next one.
    #[inline(always)]
    pub fn glide(
        &mut self,
        tables: &Tables<'_>,
        mut position: PositionId,
        bytes: &mut &[u8],
    ) -> Result<PositionId, Full> {
        'fork: while let Some(&byte) = bytes.first() {
            let dies = |head: Pair| tables.move_on(head.0, byte).kind == Kind::Dies;
            let start = match *self.heads(position) {
                [head] => head,
                [dead, head] | [head, dead] if dies(dead) => head,
                _ => break,
            };
            let (mut head, unread) = (start, bytes.len());
            while !tables.has_items || self.item_of(head.1) == NO_ITEM {
                let (ticks, next) = walk(tables, &mut head.0, bytes);
                if ticks > 0 {
                    let tick = Action { kind: Action::TICK, number: ticks, ..Action::default() };
                    let Some(frame) = self.frame_after(tables, head.1, tick)? else {
                        return Ok(dead_end(bytes));
                    };
                    head.1 = frame;
                }
                let Some(next) = next else { break };
                match self.take(tables, next, head.1)? {
                    Next::Head(arrived) => head = arrived,
                    Next::Both(heads) => {
                        (position, *bytes) = (self.position_of(tables, &heads)?, &bytes[1..]);
                        continue 'fork;
                    }
                    Next::Dead => return Ok(dead_end(bytes)),
                    Next::Unknown => break,
                }
                *bytes = &bytes[usize::from(!matches!(next.kind, Kind::Calls | Kind::CallsLast))..];
            }
            if head == start && (bytes.len() == unread || self.heads(position).len() == 1) {
                break;
            }
            // A guard that holds here held on the way.
            return match self.is_live(tables, head) {
                true => self.position_of(tables, &[head]),
                false => Ok(dead_end(bytes)),
            };
        }
        Ok(position)
    }

    /// `heads` are in the order of their states.
    #[inline(always)]
    fn position_of(&mut self, tables: &Tables<'_>, heads: &[Pair]) -> Result<PositionId, Full> {
        // The states of module 0 come first.
        self.add_position(tables.completes_in(heads[0].0), heads)
    }

    #[inline(always)]
    fn take(&mut self, tables: &Tables<'_>, next: Move, below: RecordId) -> Result<Next, Full> {
        Ok(match next.kind {
            Kind::Dies => Next::Dead,
            Kind::Acts => {
                let action = tables.core.automaton.registers.marks[next.by as usize].action;
                let frame = self.frame_after(tables, below, action)?;
                frame.map_or(Next::Dead, |frame| Next::Head(Pair(next.to, frame)))
            }
            Kind::Returns => self.caller_of(below),
            Kind::Forks if !self.is_frame(below) => {
                let own = Pair(next.to, below);
                match *self.pairs(below) {
                    [caller] if caller.0 != own.0 => Next::Both([own.min(caller), own.max(caller)]),
                    _ => Next::Unknown,
                }
            }
            Kind::Calls | Kind::CallsLast if !self.has_parts => self.call(tables, next, below)?,
            _ => Next::Unknown,
        })
    }

    /// The head at the start of the called module.
    #[inline(always)]
    fn call(&mut self, tables: &Tables<'_>, next: Move, below: RecordId) -> Result<Next, Full> {
        let back = Pair(next.back, below);
        let edge = match next.kind {
            Kind::CallsLast => self.caller_of(below),
            _ if self.is_live(tables, back) => Next::Head(back),
            _ => Next::Dead,
        };
        let Next::Head(edge) = edge else { return Ok(edge) };
        let (body, register) = tables.core.automaton.registers.setup(next.by);
        let node = self.add_node(tables, body, &[edge], NO_DEADLINE, self.lone)?;
        Ok(Next::Head(Pair(next.to, self.first_frame(node, register, self.lone)?)))
    }

    /// The head that a call on `below` returns to.
    #[inline(always)]
    fn caller_of(&self, below: RecordId) -> Next {
        match *self.pairs(self.node_of(below)) {
            _ if self.is_frame(below) && !is_done(self.register(below)) => Next::Dead,
            [caller] => Next::Head(caller),
            _ => Next::Unknown,
        }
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
        is_allowed.then(|| self.add_frame(parts, self.lone)).transpose()
    }

    #[inline(always)]
    fn is_live(&self, tables: &Tables<'_>, Pair(state, below): Pair) -> bool {
        let needs = tables.needs_of(state);
        if needs == Needs::NOTHING || !self.is_frame(below) {
            return true;
        }
        let (registers, register) = (&tables.core.automaton.registers, self.register(below));
        needs.are_met(Offers::of(register), || registers.is_live(state, register))
    }
}

fn dead_end(bytes: &mut &[u8]) -> PositionId {
    *bytes = &[];
    DEAD
}

/// Reads the bytes that only change the state and count characters. Returns that count, and the
/// move on the next byte.
#[inline(always)]
fn walk(tables: &Tables<'_>, state: &mut u32, bytes: &mut &[u8]) -> (u32, Option<Move>) {
    let mut ticks = 0u32;
    loop {
        *state = tables.cards.spell(*state, bytes);
        let Some((&byte, mut rest)) = bytes.split_first() else { return (ticks, None) };
        let next = tables.move_on(*state, byte);
        if !matches!(next.kind, Kind::Goes | Kind::Ticks) {
            return (ticks, Some(next));
        }
        // Most of a word takes one and the same move.
        if next.to == *state {
            while let [byte, after @ ..] = rest
                && (next.first..=next.last).contains(byte)
            {
                rest = after;
            }
        }
        let count = (bytes.len() - rest.len()).min(u32::MAX as usize) as u32;
        ticks = ticks.saturating_add(if next.kind == Kind::Ticks { count } else { 0 });
        (*state, *bytes) = (next.to, rest);
    }
}
