//! A lone head that neither calls nor returns is a plain DFA, which at most counts characters.
//! Most of a schema's text is read in that way.

use super::store::{DEAD, Full, NO_ITEM, Pair, PositionId, Store};
use crate::bits;
use crate::format::register::Action;
use crate::tables::Tables;

impl Store<'_> {
    /// Reads as many of the leading `bytes` as that can, with one new position for all of them.
    #[inline(always)]
    pub fn glide(
        &mut self,
        tables: &Tables<'_>,
        position: PositionId,
        bytes: &mut &[u8],
    ) -> Result<PositionId, Full> {
        let &[Pair(from, mut below)] = self.heads(position) else { return Ok(position) };
        let in_frame = self.is_frame(below);
        if in_frame && self.item_of(below) != NO_ITEM {
            return Ok(position);
        }
        let (state, ticks) = walk(tables, from, in_frame, bytes);
        if (state, ticks) == (from, 0) {
            return Ok(position);
        }
        if in_frame {
            let registers = &tables.core.automaton.registers;
            if ticks > 0 {
                let parts = self.open_frame(below);
                let tick = Action { kind: Action::TICK, number: ticks, ..Action::default() };
                if !tick.apply(registers.pool, &mut self.scratch[..parts.register_len]) {
                    return Ok(DEAD);
                }
                below = self.add_frame(parts)?;
            }
            // A guard that holds here held on the way.
            if !registers.is_live(state, self.register(below)) {
                return Ok(DEAD);
            }
        }
        self.add_position(false, &[Pair(state, below)])
    }
}

/// The state after the bytes that it takes, and the characters that they count.
#[inline(always)]
fn walk(tables: &Tables<'_>, mut state: u32, in_frame: bool, bytes: &mut &[u8]) -> (u32, u32) {
    let (automaton, mut ticks) = (&tables.core.automaton, 0u32);
    while let Some((&byte, mut rest)) = bytes.split_first()
        && let Some(edge) = automaton.edge_on(state, byte.into())
    {
        let (calls, mut next, mut counted) = (automaton.calls_of(state), edge.to, 0);
        if calls.iter().any(|call| bits::contains(tables.first_symbols(call.module), byte.into())) {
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
        if next == state && calls.is_empty() {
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
