//! The pushdown automaton: deterministic *modules* that call each other.
//!
//! Module 0 is the start, and nothing calls it. No other module matches the empty string.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::arrays::{Reader, write};
use super::register::{Action, Bounds, LENGTH};
use super::{
    MAX_MARKS_IN_A_ROW, MAX_MARKS_OF_STATE, Mark, Marked, Registers, are_offsets, require,
};
use crate::LoadError;

/// A state's edges and calls end where the next state's begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct State {
    pub first_edge: u32,
    pub first_call: u32,
    /// 1 when the module may return here, otherwise 0.
    pub accepting: u32,
}

/// Reads one symbol in `lo..=hi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    pub lo: u32,
    pub hi: u32,
    pub to: u32,
}

/// Runs `module`, and goes on in state `to` when it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    pub module: u32,
    pub to: u32,
}

/// `modules` and `states` each end with an entry that only closes the last range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Automaton<'a> {
    /// Bytes and letters together.
    pub symbol_count: u32,
    /// Each module's first state, which is its start.
    pub modules: &'a [u32],
    pub states: &'a [State],
    pub edges: &'a [Edge],
    pub calls: &'a [Call],
    /// These are stored at the end of the core.
    pub registers: Registers<'a>,
}

impl<'a> Automaton<'a> {
    pub(super) fn write(&self, out: &mut dyn FnMut(&[u8])) {
        write(out, &[self.symbol_count]);
        write(out, self.modules);
        write(out, self.states);
        write(out, self.edges);
        write(out, self.calls);
    }

    pub(super) fn read(reader: &mut Reader<'a>) -> Result<Self, LoadError> {
        let automaton = Self {
            symbol_count: reader.value("symbol count")?,
            modules: reader.array("modules")?,
            states: reader.array("states")?,
            edges: reader.array("edges")?,
            calls: reader.array("calls")?,
            registers: Registers::default(),
        };
        automaton.validate()?;
        Ok(automaton)
    }

    fn validate(&self) -> Result<(), LoadError> {
        require(are_offsets(self.states.iter().map(|s| s.first_edge), self.edges.len()), "states")?;
        require(are_offsets(self.states.iter().map(|s| s.first_call), self.calls.len()), "states")?;
        require(self.states.iter().all(|state| state.accepting <= 1), "states")?;
        require(are_offsets(self.modules.iter().copied(), self.state_count()), "modules")?;
        require(self.modules.len() > 1 && self.modules.is_sorted_by(|a, b| a < b), "modules")?;
        for module in 0..self.module_count() as u32 {
            let states = self.states_of(module);
            require(module == 0 || !self.accepts_in(states.start), "modules")?;
            // This order is what ends a chain of calls that reads nothing.
            require(self.calls_of(states.start).iter().all(|call| call.module > module), "calls")?;
            let edge_fits = |edge: &Edge| {
                edge.lo <= edge.hi && edge.hi < self.symbol_count && states.contains(&edge.to)
            };
            let callable = 1..self.module_count() as u32;
            let call_fits = |c: &Call| callable.contains(&c.module) && states.contains(&c.to);
            for state in states.clone() {
                let edges = self.edges_of(state);
                require(edges.is_sorted_by(|a, b| a.hi < b.lo), "edges")?;
                require(edges.iter().all(edge_fits), "edges")?;
                require(self.calls_of(state).iter().all(call_fits), "calls")?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn module_count(&self) -> usize {
        self.modules.len() - 1
    }

    #[inline]
    pub fn state_count(&self) -> usize {
        self.states.len() - 1
    }

    #[inline]
    pub fn states_of(&self, module: u32) -> Range<u32> {
        self.modules[module as usize]..self.modules[module as usize + 1]
    }

    #[inline]
    pub fn accepts_in(&self, state: u32) -> bool {
        self.states[state as usize].accepting != 0
    }

    /// Whether a text that ends in `state` is complete.
    #[inline]
    pub(crate) fn completes_in(&self, state: u32) -> bool {
        state < self.modules[1] && self.accepts_in(state)
    }

    #[inline]
    pub fn edges_of(&self, state: u32) -> &'a [Edge] {
        let bounds = &self.states[state as usize..state as usize + 2];
        &self.edges[bounds[0].first_edge as usize..bounds[1].first_edge as usize]
    }

    #[inline]
    pub fn calls_of(&self, state: u32) -> &'a [Call] {
        let bounds = &self.states[state as usize..state as usize + 2];
        &self.calls[bounds[0].first_call as usize..bounds[1].first_call as usize]
    }

    /// Where `state`'s own edge on `symbol` leads.
    #[inline]
    pub fn next(&self, state: u32, symbol: u32) -> Option<u32> {
        self.edge_on(state, symbol).map(|edge| edge.to)
    }

    #[inline]
    pub(crate) fn edge_on(&self, state: u32, symbol: u32) -> Option<&'a Edge> {
        let edges = self.edges_of(state);
        edges.get(edges.partition_point(|edge| edge.hi < symbol)).filter(|edge| edge.lo <= symbol)
    }

    /// Whether `state` has an edge or a call, and so can read a symbol.
    #[inline]
    pub fn can_go_on(&self, state: u32) -> bool {
        !self.edges_of(state).is_empty() || !self.calls_of(state).is_empty()
    }

    pub(super) fn validate_registers(&self) -> Result<(), LoadError> {
        let registers = &self.registers;
        require(registers.setups.len() == self.module_count(), "setups")?;
        require(registers.states.len() == self.states.len(), "marks")?;
        require(
            are_offsets(registers.states.iter().map(|s| s.first_mark), registers.marks.len()),
            "marks",
        )?;
        require(registers.guards.iter().all(|guard| guard.fits(registers.pool)), "guards")?;
        for (setup, module) in registers.setups.iter().zip(0..) {
            let is_plain = setup.register.len == 0 && setup.body == module;
            let body = registers.setups.get(setup.body as usize).filter(|_| setup.body >= module);
            let has_register = module > 0
                && setup.register.len >= 2
                && body.is_some_and(|body| body.body == setup.body && body.register.len > 0);
            require(setup.register.fits(registers.pool) && (is_plain || has_register), "setups")?;
            let states = self.states_of(module);
            for state in states.clone() {
                let (Marked { depth, guard, .. }, marks) =
                    (registers.states[state as usize], registers.marks_of(state));
                require((guard as usize) < registers.guards.len(), "guards")?;
                let most = if is_plain || state == states.start { 0 } else { MAX_MARKS_OF_STATE };
                require(marks.len() <= most && depth <= MAX_MARKS_IN_A_ROW, "marks")?;
                let fits = |mark: &Mark| {
                    mark.action.fits(registers.pool)
                        && states.contains(&mark.to)
                        && registers.states[mark.to as usize].depth < depth
                };
                require(marks.iter().all(fits), "marks")?;
            }
        }
        Ok(())
    }

    /// In how many ways an item can go on on arriving in `state`: by each byte, and by ending.
    /// When earlier items have used up all of them, the text so far is a dead end.
    pub fn ways_onward(&self, state: u32, length: Bounds) -> u32 {
        let registers = &self.registers;
        let edges = self.edges_of(state).iter();
        let live = edges.filter(|edge| registers.is_live(edge.to, &length.words()));
        let by_marks = registers.marks_of(state).iter().map(|mark| {
            let mut after = length.words();
            match mark.action.kind {
                Action::END_ITEM => 1,
                _ if !mark.action.apply(registers.pool, &mut after) => 0,
                _ => self.ways_onward(mark.to, Bounds::read(&after, LENGTH)),
            }
        });
        live.map(|edge| edge.hi - edge.lo + 1).chain(by_marks).fold(0, u32::saturating_add)
    }
}
