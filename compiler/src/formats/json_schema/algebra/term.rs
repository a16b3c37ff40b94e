//! Formulas over JSON values. Equal formulas are stored once.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::values::Expansion;
use super::{Algebra, ArrayShape, ConstantId, NumberShape, ObjectShape, StringShape};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TermId(u32);

impl TermId {
    /// Every value. This is the default.
    pub const ANY: Self = Self(0);
    pub const NOTHING: Self = Self(1);
    pub const UNENFORCED: Self = Self(2);
}

/// A set of the names that `type` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Types(u8);

impl Types {
    pub const NAMES: [&str; 7] =
        ["null", "boolean", "integer", "number", "string", "array", "object"];
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    pub const NUMBER: Self = Self(8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ALL: Self = Self(127);
    /// The types that have shapes.
    pub const SHAPED: [Self; 4] = [Self::NUMBER, Self::STRING, Self::ARRAY, Self::OBJECT];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|&known| known == name).map(|index| Self(1 << index))
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Like the keywords that it comes from, a shape leaves values of other types alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    Types(Types),
    Constants {
        sorted: Rc<[ConstantId]>,
        /// As in [`Values`](super::Values).
        typed_integer: bool,
    },
    Number(Rc<NumberShape>),
    String(Rc<StringShape>),
    Array(Rc<ArrayShape>),
    Object(Rc<ObjectShape>),
    /// The operands' order is the order of the properties that they declare.
    All(Rc<[TermId]>),
    AnyOf(Rc<[TermId]>),
    OneOf(Rc<[TermId]>),
    Not(TermId),
    /// Stands for a term that may be made later, and may hold this one inside a shape.
    Reference(usize),
    /// A keyword that has been reported. Every value satisfies both it and its negation.
    Unenforced,
    /// Every value if the constant fails the term, and none if it passes. Validators differ on that.
    Disputed(TermId, ConstantId),
}

pub(super) struct Entry {
    pub term: Term,
    /// How deeply `Not` nests in the term.
    pub negations: u32,
    pub expansion: Expansion,
    pub is_empty: Option<bool>,
}

impl Algebra<'_> {
    pub(super) fn entry(&self, id: TermId) -> &Entry {
        &self.terms[id.0 as usize]
    }

    pub(super) fn entry_mut(&mut self, id: TermId) -> &mut Entry {
        &mut self.terms[id.0 as usize]
    }

    pub fn term(&self, id: TermId) -> &Term {
        &self.entry(id).term
    }

    /// The terms that apply to the same value as this one.
    pub fn operands(&self, id: TermId) -> &[TermId] {
        match self.term(id) {
            Term::All(operands) | Term::AnyOf(operands) | Term::OneOf(operands) => operands,
            Term::Not(operand) => std::slice::from_ref(operand),
            Term::Reference(index) => std::slice::from_ref(&self.targets[*index]),
            _ => &[],
        }
    }

    pub fn add(&mut self, term: Term) -> TermId {
        let next = TermId(self.terms.len() as u32);
        let id = *self.ids.entry(term.clone()).or_insert(next);
        if id == next {
            let negations = matches!(term, Term::Not(_)).into();
            self.terms.push(Entry {
                term,
                negations,
                expansion: Expansion::Unknown,
                is_empty: None,
            });
            let inner = self.operands(id).iter().map(|&operand| self.entry(operand).negations);
            self.entry_mut(id).negations += inner.max().unwrap_or(0);
        }
        id
    }

    /// A new reference, which stands for any value until it is [bound](Self::bind).
    pub fn reference(&mut self) -> TermId {
        self.targets.push(TermId::ANY);
        self.add(Term::Reference(self.targets.len() - 1))
    }

    pub fn bind(&mut self, reference: TermId, target: TermId) {
        if let Term::Reference(index) = *self.term(reference) {
            self.targets[index] = target;
        }
    }

    /// What a reference stands for; any other term itself.
    pub fn target(&self, id: TermId) -> TermId {
        if let Term::Reference(index) = *self.term(id) { self.targets[index] } else { id }
    }

    pub fn one_of_constants(&mut self, constants: impl IntoIterator<Item = ConstantId>) -> TermId {
        let mut constants = Vec::from_iter(constants);
        constants.sort_unstable();
        constants.dedup();
        self.add(Term::Constants { sorted: constants.into(), typed_integer: false })
    }

    /// The term for one constant inside another. An integer there is never written with `.0`,
    /// since a `type` that it was validated against may forbid that.
    pub fn only_nested(&mut self, constant: ConstantId) -> TermId {
        let typed_integer = self.constants.get(constant).types().has(Types::INTEGER);
        self.add(Term::Constants { sorted: [constant].into(), typed_integer })
    }

    pub fn and(&mut self, a: TermId, b: TermId) -> TermId {
        match (a, b) {
            (TermId::ANY, only) | (only, TermId::ANY) => only,
            _ if a == b => a,
            _ => self.all(&[a, b]),
        }
    }

    pub fn and_not(&mut self, a: TermId, b: TermId) -> TermId {
        let negated = self.not(b);
        self.and(a, negated)
    }

    /// Flattening keeps the intersections of recursive schemas finite in number.
    pub fn all(&mut self, operands: &[TermId]) -> TermId {
        let mut seen = FxHashSet::default();
        let flat = operands.iter().flat_map(|operand| self.conjuncts(operand));
        let flat: Vec<_> = flat.copied().filter(|&operand| seen.insert(operand)).collect();
        let contradicts = |&operand: &TermId| match self.term(operand) {
            Term::Not(negated) => self.conjuncts(negated).iter().all(|part| seen.contains(part)),
            _ => operand == TermId::NOTHING,
        };
        match *flat {
            [only] => only,
            _ if flat.iter().any(contradicts) => TermId::NOTHING,
            _ => self.add(Term::All(flat.into())),
        }
    }

    fn conjuncts<'s>(&'s self, id: &'s TermId) -> &'s [TermId] {
        match self.term(*id) {
            Term::All(operands) => operands,
            _ => std::slice::from_ref(id),
        }
    }

    pub fn any_of(&mut self, operands: &[TermId]) -> TermId {
        match *operands {
            [only] | [only, TermId::NOTHING] | [TermId::NOTHING, only] => only,
            _ if operands.contains(&TermId::ANY) => TermId::ANY,
            _ => self.add(Term::AnyOf(operands.into())),
        }
    }

    pub fn one_of(&mut self, operands: &[TermId]) -> TermId {
        match *operands {
            [only] => only,
            _ => self.add(Term::OneOf(operands.into())),
        }
    }

    pub fn not(&mut self, operand: TermId) -> TermId {
        match (operand, self.term(operand)) {
            (TermId::ANY, _) => TermId::NOTHING,
            (TermId::NOTHING, _) => TermId::ANY,
            (TermId::UNENFORCED, _) => operand,
            (_, &Term::Not(inner)) => inner,
            _ => self.add(Term::Not(operand)),
        }
    }
}
