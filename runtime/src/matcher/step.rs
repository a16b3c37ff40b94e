//! Reading one symbol or one token: from a position to the next.
//!
//! Merging is what keeps this fast on ambiguous grammars. A position has one head for each state,
//! each module is entered once for each symbol, and equal records are shared.

use bytemuck::{Pod, Zeroable};

use super::store::{DEAD, Full, NO_DEADLINE, Pair, PositionId, RecordId, Sharing, Store, hash};
use crate::bits::slot_among;
use crate::format::NO_LETTER;
use crate::tables::Tables;

/// How deep, and for how long, one inclusion test looks before it answers "no".
const MAX_COVER_DEPTH: u32 = 12;
const MAX_COVER_FUEL: u32 = 64;
/// Tokens are remembered beside symbols, under keys that no symbol has.
const TOKEN_KEY: u32 = 1 << 31;

pub(super) enum Halt {
    Full,
    WorkSpent,
}

impl From<Full> for Halt {
    fn from(_: Full) -> Self {
        Self::Full
    }
}

/// Remembers a function of two words, and forgets on a collision. Zeroed, it maps (0, 0) to 0.
pub(super) struct Memo<'s>(pub &'s mut [[u32; 3]]);

impl Memo<'_> {
    #[inline]
    pub fn get(&self, key: [u32; 2]) -> Option<u32> {
        let [a, b, value] = self.0[slot_among(self.0.len(), hash(0, &[key]))];
        ([a, b] == key).then_some(value)
    }

    #[inline]
    pub fn set(&mut self, key: [u32; 2], value: u32) {
        self.0[slot_among(self.0.len(), hash(0, &[key]))] = [key[0], key[1], value];
    }
}

/// A list in a fixed piece of the buffer.
pub(super) struct List<'s, T> {
    items: &'s mut [T],
    len: usize,
}

impl<'s, T: Pod> List<'s, T> {
    #[inline]
    pub fn new(words: &'s mut [u32]) -> Self {
        let len = words.len() - words.len() % (size_of::<T>() / 4);
        Self { items: bytemuck::cast_slice_mut(&mut words[..len]), len: 0 }
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), Full> {
        *self.items.get_mut(self.len).ok_or(Full)? = item;
        self.len += 1;
        Ok(())
    }

    #[inline]
    pub fn extend(&mut self, items: &[T]) -> Result<(), Full> {
        items.iter().try_for_each(|&item| self.push(item))
    }

    /// Sorts the list and drops repeats.
    #[inline]
    fn normalize(&mut self)
    where
        T: Ord,
    {
        if self.len < 2 {
            return;
        }
        self.items[..self.len].sort_unstable();
        let mut kept = 1;
        for at in 1..self.len {
            self.items[kept] = self.items[at];
            kept += usize::from(self.items[kept] != self.items[kept - 1]);
        }
        self.len = kept;
    }

    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.items[..self.len]
    }

    pub fn set(&mut self, at: usize, item: T) {
        self.items[at] = item;
    }

    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        Some(self.items[self.len])
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }
}

/// Which of a [`Stepper`]'s lists of pairs.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Heads,
    Edges,
}

/// A call of `module`, which returns to `state` on the node or frame `below`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Call {
    pub module: u32,
    pub state: u32,
    pub below: RecordId,
}

pub(super) struct Stepper<'s> {
    pub tables: &'s Tables<'s>,
    pub store: Store<'s>,
    pub steps: Memo<'s>,
    pub covers: Memo<'s>,
    /// The heads of the position being made.
    pub heads: List<'s, Pair>,
    /// The edges of the node being made.
    pub edges: List<'s, Pair>,
    /// The calls that have not been entered yet.
    pub calls: List<'s, Call>,
    pub work_left: u64,
    /// The tokens before the one in which a part that starts now has its first. A step that has
    /// started one is not remembered.
    pub now: u32,
    pub depends_on_now: bool,
}

impl Stepper<'_> {
    /// The class of `token`, and what its steps are remembered under.
    #[inline(always)]
    fn key_of(&self, token: u32) -> (u32, u32) {
        debug_assert!(self.tables.core.automaton.symbol_count <= TOKEN_KEY, "the keys differ");
        let class = self.tables.class_of(token).unwrap_or(0);
        let as_its_class = self.tables.core.spellings.is_empty() || class == 0;
        (class, TOKEN_KEY | if as_its_class { class } else { token + 1 })
    }

    /// A token is read as its bytes or as its letter, and the result is the union.
    #[inline(always)]
    pub fn read_token(&mut self, position: PositionId, token: u32) -> Result<PositionId, Halt> {
        let (class, key) = self.key_of(token);
        if let Some(next) = self.recall(position, key) {
            return Ok(next);
        }
        let bytes = match self.tables.core.spellings.is_empty() || class == 0 {
            true => self.tables.core.bytes_of(class),
            false => self.tables.core.spellings.of(token),
        };
        self.read_anew(position, key, class, bytes)
    }

    #[inline(never)]
    fn read_anew(
        &mut self,
        position: PositionId,
        key: u32,
        class: u32,
        bytes: &[u8],
    ) -> Result<PositionId, Halt> {
        let mut next = match bytes {
            [] => DEAD,
            // A token counts for a part only if that holds its first byte.
            [first, rest @ ..] if self.store.has_parts => {
                let (now, begun) = (self.now, self.read_symbol(position, (*first).into())?);
                self.now = now.saturating_add(1);
                let next = self.read_bytes(begun, rest)?;
                self.now = now;
                next
            }
            _ => self.read_bytes(position, bytes)?,
        };
        let letter = self.tables.core.classes[class as usize].letter;
        if letter != NO_LETTER {
            let as_letter = self.read_symbol(position, letter)?;
            self.heads.len = 0;
            self.heads.extend(self.store.heads(next))?;
            self.heads.extend(self.store.heads(as_letter))?;
            next = self.make_position()?;
        }
        Ok(self.remember(position, key, next))
    }

    #[inline]
    fn recall(&self, position: PositionId, key: u32) -> Option<PositionId> {
        self.steps.get([position.0, key]).map(PositionId)
    }

    #[inline]
    fn remember(&mut self, position: PositionId, key: u32, next: PositionId) -> PositionId {
        if !self.depends_on_now {
            self.steps.set([position.0, key], next.0);
        }
        next
    }

    fn read_bytes(&mut self, position: PositionId, mut bytes: &[u8]) -> Result<PositionId, Halt> {
        let position = self.glide(position, &mut bytes)?;
        self.read_after_glide(position, bytes)
    }

    /// Reads the `bytes` that a glide to `position` has left.
    #[inline]
    pub fn read_after_glide(
        &mut self,
        mut position: PositionId,
        mut bytes: &[u8],
    ) -> Result<PositionId, Halt> {
        while position != DEAD
            && let Some(&byte) = bytes.split_off_first()
        {
            position = self.read_symbol(position, byte.into())?;
            position = self.glide(position, &mut bytes)?;
        }
        Ok(position)
    }

    #[inline]
    fn glide(&mut self, position: PositionId, bytes: &mut &[u8]) -> Result<PositionId, Full> {
        if bytes.is_empty() { Ok(position) } else { self.store.glide(self.tables, position, bytes) }
    }

    pub fn read_symbol(&mut self, position: PositionId, symbol: u32) -> Result<PositionId, Halt> {
        let may_recur = self.store.lone == Sharing::Shared || self.store.heads(position).len() > 1;
        if may_recur && let Some(next) = self.recall(position, symbol) {
            return Ok(next);
        }
        (self.heads.len, self.calls.len) = (0, 0);
        for at in 0..self.store.heads(position).len() {
            self.follow(self.store.heads(position)[at], symbol)?;
        }
        let mut entered = 0;
        // A module's start calls only higher modules, so the lowest has heard from all callers.
        while let Some(module) = self.calls.as_slice().iter().map(|call| call.module).min() {
            debug_assert!(module > entered, "each module is entered once for each symbol");
            entered = module;
            self.spend(self.calls.len)?;
            self.edges.len = 0;
            let mut deadline = 0;
            for at in (0..self.calls.len).rev() {
                let Call { module: callee, state, below } = self.calls.items[at];
                if callee == module {
                    self.calls.len -= 1;
                    self.calls.items[at] = self.calls.items[self.calls.len];
                    deadline = self.store.deadline(below).max(deadline);
                    self.arrive(Target::Edges, Pair(state, below))?;
                }
            }
            // The guards of all the return states may have failed.
            if self.edges.len > 0 {
                let start = self.enter(module, deadline)?;
                self.follow(start, symbol)?;
            }
        }
        let next = self.make_position()?;
        Ok(if may_recur { self.remember(position, symbol, next) } else { next })
    }

    /// The head at the start of `module`, which returns to `edges`.
    #[inline]
    fn enter(&mut self, module: u32, deadline: u32) -> Result<Pair, Halt> {
        let deadline = if self.store.has_parts {
            self.deadline_of_call(module, deadline)
        } else {
            NO_DEADLINE
        };
        let automaton = &self.tables.core.automaton;
        let (body, register) = automaton.registers.setup(module);
        let node = self.make_node(body, deadline)?;
        Ok(Pair(
            automaton.states_of(body).start,
            self.store.first_frame(node, register, Sharing::Shared)?,
        ))
    }

    /// Adds a pair to a list with all that it returns to. A node's edges are closed in this way too,
    /// so one level is enough. A state that can only return is left out, except in module 0, where
    /// it shows that the text is complete.
    #[inline(always)]
    fn arrive(&mut self, list: Target, Pair(state, node): Pair) -> Result<(), Halt> {
        if self.store.is_frame(node) {
            return self.arrive_in_frame(list, Pair(state, node));
        }
        let list = match list {
            Target::Heads => &mut self.heads,
            Target::Edges => &mut self.edges,
        };
        let automaton = &self.tables.core.automaton;
        if !automaton.accepts_in(state) || state < automaton.modules[1] {
            return Ok(list.push(Pair(state, node))?);
        }
        if automaton.can_go_on(state) {
            list.push(Pair(state, node))?;
        }
        Ok(list.extend(self.store.pairs(node))?)
    }

    /// Takes a head's edge on `symbol`, and notes each of its calls that can start with it.
    #[inline(always)]
    fn follow(&mut self, Pair(state, node): Pair, symbol: u32) -> Result<(), Halt> {
        if let Some(next) = self.tables.core.automaton.next(state, symbol) {
            if !self.store.is_frame(node) {
                self.arrive(Target::Heads, Pair(next, node))?;
            } else if let Some(frame) = self.extend_item(node, symbol, next)? {
                self.arrive_in_frame(Target::Heads, Pair(next, frame))?;
            }
        }
        for call in self.tables.calls_on(state, symbol) {
            self.calls.push(Call { module: call.module, state: call.to, below: node })?;
        }
        self.spend(1 + self.tables.core.automaton.calls_of(state).len())
    }

    /// Makes a position of `heads`, joining the nodes of those in the same state.
    fn make_position(&mut self) -> Result<PositionId, Halt> {
        self.spend(self.heads.len)?;
        self.heads.normalize();
        let (mut at, mut kept, mut is_complete) = (0, 0, false);
        while at < self.heads.len {
            let Pair(state, mut node) = self.heads.items[at];
            let same = self.heads.as_slice()[at..].iter().take_while(|h| h.0 == state).count();
            if same > 1 && self.heads.items[at..at + same].iter().any(|h| self.store.is_frame(h.1))
            {
                (at, kept) = (at + same, self.join_frames(at..at + same, kept)?);
                continue;
            }
            if same > 1 {
                self.edges.len = 0;
                let mut deadline = 0;
                for head in &self.heads.items[at..at + same] {
                    deadline = self.store.deadline(head.1).max(deadline);
                    self.edges.extend(self.store.pairs(head.1))?;
                }
                node =
                    self.make_node(self.tables.derived.states[state as usize].module, deadline)?;
            }
            is_complete |= self.tables.core.automaton.completes_in(state);
            self.heads.items[kept] = Pair(state, node);
            (at, kept) = (at + same, kept + 1);
        }
        Ok(self.store.add_position(is_complete, &self.heads.items[..kept])?)
    }

    /// Makes a node of `edges`, without those that add no stack. Keeping them would make the
    /// nodes of a grammar with a dangling `else` grow with the depth.
    pub(super) fn make_node(&mut self, module: u32, deadline: u32) -> Result<RecordId, Halt> {
        self.spend(self.edges.len)?;
        self.edges.normalize();
        let mut kept = 0;
        let mut at = 0;
        while at < self.edges.len {
            let state = self.edges.items[at].0;
            let end = at + self.edges.as_slice()[at..].iter().take_while(|e| e.0 == state).count();
            let mut newest = self.edges.items[end - 1].1;
            for older in at..end - 1 {
                let older = self.edges.items[older].1;
                let mut fuel = MAX_COVER_FUEL;
                if self.covers(newest, older, MAX_COVER_DEPTH, &mut fuel) {
                } else if self.covers(older, newest, MAX_COVER_DEPTH, &mut fuel) {
                    newest = older;
                } else {
                    self.edges.items[kept] = Pair(state, older);
                    kept += 1;
                }
                self.spend((MAX_COVER_FUEL - fuel) as usize)?;
            }
            self.edges.items[kept] = Pair(state, newest);
            (at, kept) = (end, kept + 1);
        }
        self.edges.len = kept;
        Ok(self.store.add_node(
            self.tables,
            module,
            self.edges.as_slice(),
            deadline,
            Sharing::Shared,
        )?)
    }

    pub(super) fn surely_covers(&mut self, wide: RecordId, narrow: RecordId) -> Result<bool, Halt> {
        let mut fuel = MAX_COVER_FUEL;
        let covers = self.covers(wide, narrow, MAX_COVER_DEPTH, &mut fuel);
        self.spend((MAX_COVER_FUEL - fuel) as usize)?;
        Ok(covers)
    }

    /// Whether `wide` is known to have every stack of `narrow`. "No" is always safe.
    fn covers(
        &mut self,
        mut wide: RecordId,
        mut narrow: RecordId,
        depth: u32,
        fuel: &mut u32,
    ) -> bool {
        if self.store.is_frame(wide) || self.store.is_frame(narrow) {
            if !self.store.allows_no_less(wide, narrow) {
                return false;
            }
            (wide, narrow) = (self.store.node_of(wide), self.store.node_of(narrow));
        }
        if self.store.deadline(wide) < self.store.deadline(narrow) {
            return false;
        }
        // A state that may return lets through whatever the stacks below it accept. Unlike the
        // memo this is never forgotten, so a long chain of such states stays short.
        let automaton = &self.tables.core.automaton;
        let passes_through =
            |&Pair(state, below): &Pair| below == narrow && automaton.accepts_in(state);
        if wide == narrow
            || self.store.pairs(wide).iter().take(MAX_COVER_FUEL as usize).any(passes_through)
        {
            return true;
        }
        if let Some(known) = self.covers.get([wide.0, narrow.0]) {
            return known != 0;
        }
        let covered = (0..self.store.pairs(narrow).len()).all(|at| {
            let edge = self.store.pairs(narrow)[at];
            let candidates = self.store.pairs(wide);
            let end = candidates.partition_point(|other| other.0 <= edge.0);
            let first = candidates[..end].partition_point(|other| other.0 < edge.0);
            candidates[first..end].contains(&edge)
                || (first..end).rev().take(2).any(|other| {
                    let below = self.store.pairs(wide)[other].1;
                    *fuel = fuel.saturating_sub(1);
                    depth > 0 && *fuel > 0 && self.covers(below, edge.1, depth - 1, fuel)
                })
        });
        self.covers.set([wide.0, narrow.0], covered.into());
        covered
    }

    #[inline]
    pub(super) fn spend(&mut self, work: usize) -> Result<(), Halt> {
        self.work_left = self.work_left.checked_sub(work as u64).ok_or(Halt::WorkSpent)?;
        Ok(())
    }
}
