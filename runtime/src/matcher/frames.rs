//! Stepping in a module that has a register.
//!
//! There a head, or a return state, stands on a *frame*: a record of a node and a register. Frames
//! never change either, so an action makes a new one.

use super::step::{Halt, Stepper, Target};
use super::store::{Frame, NO_ITEM, Pair, RecordId, Sharing, USED_UP};
use crate::format::register::{Action, Bounds, LENGTH, close_slot, is_done};

impl Stepper<'_> {
    /// Adds a pair to a list if its guard holds, with all that it reaches by marks and returns.
    pub(super) fn arrive_in_frame(
        &mut self,
        list: Target,
        Pair(state, frame): Pair,
    ) -> Result<(), Halt> {
        debug_assert!(self.store.is_frame(frame), "a node's tail is no register");
        let automaton = &self.tables.core.automaton;
        let register = self.store.register(frame);
        if !automaton.registers.is_live(state, register) {
            return Ok(());
        }
        let to = match list {
            Target::Heads => &mut self.heads,
            Target::Edges => &mut self.edges,
        };
        if automaton.can_go_on(state) {
            to.push(Pair(state, frame))?;
        }
        if automaton.accepts_in(state) && is_done(register) {
            to.extend(self.store.pairs(self.store.node_of(frame)))?;
        }
        for mark in automaton.registers.marks_of(state) {
            self.spend(4)?;
            if let Some(next) = self.act(frame, mark.action, mark.to)? {
                self.arrive_in_frame(list, Pair(mark.to, next))?;
            }
        }
        Ok(())
    }

    /// The frame after an action that leads to `to`, if it is allowed.
    fn act(&mut self, frame: RecordId, action: Action, to: u32) -> Result<Option<RecordId>, Halt> {
        let automaton = &self.tables.core.automaton;
        let mut parts = self.store.open_frame(frame);
        let register = &mut self.store.scratch[..parts.register_len];
        if !action.apply(automaton.registers.pool, register) {
            return Ok(None);
        }
        let length = Bounds::read(register, LENGTH);
        match action.kind {
            Action::BEGIN_ITEM => {
                parts.item =
                    self.store.begin_item(parts.earlier, automaton.ways_onward(to, length))?
            }
            Action::END_ITEM => {
                let Some(earlier) = self.end_item(parts.item)? else { return Ok(None) };
                if earlier == USED_UP {
                    close_slot(&mut self.store.scratch[..parts.register_len], action.number);
                }
                (parts.earlier, parts.item) = (earlier, NO_ITEM);
                parts.items = parts.items.saturating_add(1);
            }
            _ => {}
        }
        Ok(Some(self.store.add_frame(parts, Sharing::Shared)?))
    }

    /// Joins the heads in `group`, which are in one state, where their registers allow it. Writes
    /// those that are left from `first` on, and returns their end.
    #[inline(never)]
    pub(super) fn join_frames(
        &mut self,
        group: core::ops::Range<usize>,
        first: usize,
    ) -> Result<usize, Halt> {
        let mut end = first;
        for at in group {
            let Pair(state, mut frame) = self.heads.as_slice()[at];
            self.spend(4 * (end - first))?;
            let (mut other, mut is_covered) = (first, false);
            while other < end && !is_covered {
                let kept = self.heads.as_slice()[other].1;
                is_covered = self.surely_covers(kept, frame)?;
                let joins = !is_covered && self.store.remember_the_same(kept, frame);
                if joins {
                    let nodes = [kept, frame].map(|frame| self.store.node_of(frame));
                    let node = self.join_nodes(nodes, state)?;
                    let parts = self.store.open_frame(frame);
                    frame = self.store.add_frame(Frame { node, ..parts }, Sharing::Shared)?;
                }
                if joins || !is_covered && self.surely_covers(frame, kept)? {
                    end -= 1;
                    self.heads.set(other, self.heads.as_slice()[end]);
                } else {
                    other += 1;
                }
            }
            if !is_covered {
                self.heads.set(end, Pair(state, frame));
                end += 1;
            }
        }
        Ok(end)
    }

    fn join_nodes(&mut self, nodes: [RecordId; 2], state: u32) -> Result<RecordId, Halt> {
        self.edges.clear();
        nodes.iter().try_for_each(|&node| self.edges.extend(self.store.pairs(node)))?;
        let deadline = self.store.deadline(nodes[0]).max(self.store.deadline(nodes[1]));
        self.make_node(self.tables.derived.states[state as usize].module, deadline)
    }
}
