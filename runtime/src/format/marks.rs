//! The automaton's registers: which modules have one, and each state's guard and marks.
//!
//! A *mark* is an edge that reads nothing and acts on the register. Marks are taken on arrival,
//! like returns, so a head never has one left to take.

use bytemuck::{Pod, Zeroable};

use super::arrays::{Reader, write};
use super::register::{Action, Bounds, Guard, LENGTH, Piece, Word};
use super::{Automaton, are_offsets, require};
use crate::LoadError;

/// These bound the states that one arrival can lead to.
pub const MAX_MARKS_OF_STATE: usize = 4;
pub const MAX_MARKS_IN_A_ROW: u32 = 6;

/// How a call of a module starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Setup {
    /// The module whose states are run. Strings that differ only in their bounds share one.
    pub body: u32,
    /// The first register; empty if there is none.
    pub register: Piece,
}

/// A state's marks end where the next state's begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Marked {
    pub first_mark: u32,
    /// The most marks in a row from here.
    pub depth: u32,
    pub guard: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Mark {
    pub action: Action,
    pub to: u32,
}

/// All are empty if no module has a register. Otherwise `states` ends with an entry that only
/// closes the last range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers<'a> {
    pub setups: &'a [Setup],
    pub states: &'a [Marked],
    pub marks: &'a [Mark],
    pub guards: &'a [Guard],
    pub pool: &'a [Word],
}

impl<'a> Registers<'a> {
    pub(super) fn write(&self, out: &mut dyn FnMut(&[u8])) {
        write(out, self.setups);
        write(out, self.states);
        write(out, self.marks);
        write(out, self.guards);
        write(out, self.pool);
    }

    pub(super) fn read(
        reader: &mut Reader<'a>,
        automaton: &Automaton<'_>,
    ) -> Result<Self, LoadError> {
        let registers = Self {
            setups: reader.array("setups")?,
            states: reader.array("marks")?,
            marks: reader.array("marks")?,
            guards: reader.array("guards")?,
            pool: reader.array("register words")?,
        };
        registers.validate(automaton)?;
        Ok(registers)
    }

    fn validate(&self, automaton: &Automaton<'_>) -> Result<(), LoadError> {
        require(self.setups.len() == automaton.module_count(), "setups")?;
        require(self.states.len() == automaton.states.len(), "marks")?;
        require(are_offsets(self.states.iter().map(|s| s.first_mark), self.marks.len()), "marks")?;
        require(self.guards.iter().all(|guard| guard.fits(self.pool)), "guards")?;
        for (setup, module) in self.setups.iter().zip(0..) {
            let is_plain = setup.register.len == 0 && setup.body == module;
            let body = self.setups.get(setup.body as usize).filter(|_| setup.body >= module);
            let has_register = module > 0
                && setup.register.len >= 2
                && body.is_some_and(|body| body.body == setup.body && body.register.len > 0);
            require(setup.register.fits(self.pool) && (is_plain || has_register), "setups")?;
            let states = automaton.states_of(module);
            for state in states.clone() {
                let (Marked { depth, guard, .. }, marks) =
                    (self.states[state as usize], self.marks_of(state));
                require((guard as usize) < self.guards.len(), "guards")?;
                let most = if is_plain || state == states.start { 0 } else { MAX_MARKS_OF_STATE };
                require(marks.len() <= most && depth <= MAX_MARKS_IN_A_ROW, "marks")?;
                let fits = |mark: &Mark| {
                    mark.action.fits(self.pool)
                        && states.contains(&mark.to)
                        && self.states[mark.to as usize].depth < depth
                };
                require(marks.iter().all(fits), "marks")?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.setups.is_empty()
    }

    /// The module that a call of `module` runs, and its first register.
    #[inline]
    pub fn setup(&self, module: u32) -> (u32, &'a [Word]) {
        let setup = self.setups.get(module as usize);
        setup.map_or((module, &[]), |setup| (setup.body, setup.register.of(self.pool)))
    }

    #[inline]
    pub fn marks_of(&self, state: u32) -> &'a [Mark] {
        match self.states.get(state as usize..state as usize + 2) {
            Some(bounds) => {
                &self.marks[bounds[0].first_mark as usize..bounds[1].first_mark as usize]
            }
            None => &[],
        }
    }

    #[inline]
    pub fn guard_of(&self, state: u32) -> Guard {
        self.states.get(state as usize).map_or(Guard::default(), |s| self.guards[s.guard as usize])
    }

    /// Whether a call in `state` with this register can still finish.
    #[inline]
    pub fn is_live(&self, state: u32, register: &[Word]) -> bool {
        self.guard_of(state).holds(self.pool, register)
    }

    /// The words of the longest register.
    pub fn widest(&self) -> usize {
        self.setups.iter().map(|setup| setup.register.len as usize).max().unwrap_or(0)
    }

    /// Whether any module keeps items distinct.
    pub fn has_items(&self) -> bool {
        self.marks.iter().any(|mark| mark.action.kind == Action::BEGIN_ITEM)
    }
}

impl Automaton<'_> {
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
