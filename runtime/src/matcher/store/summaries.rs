//! Applying rows to the records. A node's *summary* is the set of the conditions that hold of its
//! stacks. Most nodes are gone before a mask needs that, so it is computed on first use.

use super::{
    END_OF_WALK, HEADER, LINK, PENDING, Pair, RecordId, Store, TAIL_LEN, kind, node_of, pairs, tail,
};
use crate::bits;
use crate::format::Branch;
use crate::format::register::Word;
use crate::tables::{Entry, Form, Listing, Offers, Tables};

impl Store<'_> {
    /// Adds to `out` what `row` gives on top of a frame or node.
    #[inline(always)]
    pub fn apply(&mut self, tables: &Tables<'_>, row: u32, below: RecordId, out: &mut [u32]) {
        self.need_summary(tables, below);
        apply(tables, self.words, self.scratch, row, below, out);
    }

    #[inline(always)]
    fn need_summary(&mut self, tables: &Tables<'_>, frame_or_node: RecordId) {
        let node = self.node_of(frame_or_node);
        if self.is_pending(node) {
            self.summarize(tables, node);
        }
    }

    /// Visits each entry of `plan`, with whether its set counts on top of a frame or node.
    #[inline(always)]
    pub fn judge(
        &mut self,
        tables: &Tables<'_>,
        plan: Listing,
        below: RecordId,
        visit: impl FnMut(Entry, bool) -> Option<()>,
    ) -> Option<()> {
        if plan.form == Form::PLAN_THAT_ASKS {
            self.need_summary(tables, below);
        }
        judge(tables, self.words, self.scratch, plan, below, visit)
    }

    fn is_pending(&self, node: RecordId) -> bool {
        self.words[node.at() + TAIL_LEN] & PENDING != 0
    }

    /// The nodes below come first.
    #[inline(always)]
    fn summarize(&mut self, tables: &Tables<'_>, mut node: RecordId) {
        debug_assert_eq!(self.words[node.at() + LINK], 0, "no other walk is under way");
        self.words[node.at() + LINK] = END_OF_WALK.0;
        while node != END_OF_WALK {
            let mut nodes_below = self.pairs(node).iter().map(|edge| self.node_of(edge.1));
            if let Some(below) = nodes_below.find(|&below| self.is_pending(below)) {
                self.words[below.at() + LINK] = node.0;
                node = below;
                continue;
            }
            self.words[node.at() + TAIL_LEN] &= !PENDING;
            let summary_at = node.at() + HEADER + 2 * self.pairs(node).len();
            let (older, rest) = self.words.split_at_mut(summary_at);
            let out =
                &mut rest[..older[node.at() + TAIL_LEN] as usize - usize::from(self.has_parts)];
            out.fill(0);
            let module = kind(older, node);
            for &Pair(state, below) in pairs(older, node) {
                if let Some(plan) = tables.listings.return_plan(module, state) {
                    judge(tables, older, self.scratch, plan, below, |entry, counts| {
                        out[entry.items[0] as usize] |= if counts { entry.items[1] } else { 0 };
                        Some(())
                    });
                    continue;
                }
                let returns = tables.derived.returns_of(module);
                if let Ok(at) = returns.binary_search_by_key(&state, |entry| entry.state) {
                    apply(tables, older, self.scratch, returns[at].row, below, out);
                }
            }
            node = RecordId(core::mem::take(&mut self.words[node.at() + LINK]));
        }
    }
}

/// If the plan asks, the summary of the node of `below` must be there.
#[inline(always)]
fn judge(
    tables: &Tables<'_>,
    words: &[u32],
    scratch: &mut [Word],
    plan: Listing,
    below: RecordId,
    mut visit: impl FnMut(Entry, bool) -> Option<()>,
) -> Option<()> {
    let node = node_of(words, below);
    let holding = if plan.form == Form::PLAN_THAT_ASKS { tail(words, node) } else { &[] };
    let register = if node == below { &[] } else { tail(words, below).as_chunks().0 };
    let offers = Offers::of(register);
    for &entry in tables.listings.entries(plan) {
        let passes = || passes(tables, entry.branch, register, scratch);
        let holds = (entry.condition == Entry::NO_CONDITION)
            | bits::contains(holding, entry.condition.into());
        visit(entry, holds & entry.needs.are_met(offers, passes))?;
    }
    Some(())
}

/// The entry of an ample branch stands for the later ones, so it counts where that branch does not.
#[inline(never)]
fn passes(tables: &Tables<'_>, branch: u16, register: &[Word], scratch: &mut [Word]) -> bool {
    let (branches, pool) = (&tables.derived.branches, tables.core.automaton.registers.pool);
    match branches.list[usize::from(branch)] {
        branch if branch.kind == Branch::AMPLE => !branch.is_ample(register),
        branch => branches.passes(branch.number, pool, register, scratch),
    }
}

/// The summary of the node of `below` must be there.
#[inline(always)]
fn apply(
    tables: &Tables<'_>,
    words: &[u32],
    scratch: &mut [Word],
    row: u32,
    below: RecordId,
    out: &mut [u32],
) {
    let node = node_of(words, below);
    debug_assert_eq!(words[node.at() + TAIL_LEN] & PENDING, 0, "the summary is there");
    let holding = tail(words, node);
    tables.derived.apply(row, holding, out);
    if node != below {
        let (pool, register) = (tables.core.automaton.registers.pool, tail(words, below));
        tables.derived.apply_branches(row, pool, (register.as_chunks().0, scratch), holding, out);
    }
}
