//! Expands a term into a union of constants and shapes.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{
    Algebra, ArrayShape, Constant, ConstantId, NumberShape, ObjectShape, Problem, Stop,
    StringShape, Term, TermId, Types,
};
use crate::error::Error;

/// The most shapes of one type that an intersection or a difference may grow to.
const MOST_CASES: usize = 256;
/// Negating a recursive schema can make new terms for ever, each negated once more.
const MOST_NEGATIONS: u32 = 6;
/// Bounds the only recursion here. Past it a set counts as not empty, which is always safe.
const MOST_PROBES: usize = 24;

/// A set of values of one type. The default is all of them.
pub(super) trait Shape: Default + Eq + Hash {
    /// `None` if the intersection is known to be empty.
    fn intersect(&self, other: &Self, algebra: &mut Algebra<'_>) -> Result<Option<Self>, Stop>;

    fn subtract(self: &Rc<Self>, other: &Rc<Self>, algebra: &mut Algebra<'_>) -> Cases<Self>;

    /// Takes out those of `constants` that have this type.
    fn remove(self: &Rc<Self>, constants: &[ConstantId], algebra: &mut Algebra<'_>) -> Cases<Self>;
}

pub(super) type Cases<S> = Result<Vec<Rc<S>>, Stop>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    /// Sorted. Null and the booleans are always here, having no shapes.
    pub constants: Vec<ConstantId>,
    pub numbers: Vec<Rc<NumberShape>>,
    pub strings: Vec<Rc<StringShape>>,
    pub arrays: Vec<Rc<ArrayShape>>,
    pub objects: Vec<Rc<ObjectShape>>,
    /// Whether `type: integer` had a part in the set, so that no constant may end in `.0`.
    pub typed_integer: bool,
    /// What was left out of which term. If there is any, the shapes hold too many values.
    pub doubts: Vec<(TermId, Problem)>,
}

pub(super) enum Expansion {
    Unknown,
    UnderWay,
    Done(Rc<Values>),
}

impl Values {
    fn of_types(types: Types) -> Self {
        fn all_if<S: Default>(wanted: bool) -> Vec<Rc<S>> {
            Vec::from_iter(wanted.then(Rc::default))
        }
        let typed_integer = types.has(Types::INTEGER) && !types.has(Types::NUMBER);
        let constants = [
            (Types::NULL, ConstantId::NULL),
            (Types::BOOLEAN, ConstantId::FALSE),
            (Types::BOOLEAN, ConstantId::TRUE),
        ];
        Self {
            constants: constants.iter().filter(|c| types.has(c.0)).map(|c| c.1).collect(),
            numbers: match typed_integer {
                true => vec![Rc::new(NumberShape::integers())],
                false => all_if(types.has(Types::NUMBER)),
            },
            strings: all_if(types.has(Types::STRING)),
            arrays: all_if(types.has(Types::ARRAY)),
            objects: all_if(types.has(Types::OBJECT)),
            typed_integer,
            doubts: Vec::new(),
        }
    }

    fn has_shapes(&self) -> bool {
        self.numbers.len() + self.strings.len() + self.arrays.len() + self.objects.len() > 0
    }

    fn has_shape_for(&self, constant: &Constant<'_>) -> bool {
        match constant {
            Constant::Null | Constant::Bool(_) => false,
            Constant::Number(_) => !self.numbers.is_empty(),
            Constant::String(_) => !self.strings.is_empty(),
            Constant::Array(_) => !self.arrays.is_empty(),
            Constant::Object(_) => !self.objects.is_empty(),
        }
    }

    fn doubt(&mut self, doubts: &[(TermId, Problem)]) {
        // One is enough to refuse the schema, and a long chain must not collect them all.
        const MOST_DOUBTS: usize = 64;
        for doubt in doubts {
            if self.doubts.len() < MOST_DOUBTS && !self.doubts.contains(doubt) {
                self.doubts.push(*doubt);
            }
        }
    }

    fn add_shapes(&mut self, other: &Self) {
        self.numbers.extend_from_slice(&other.numbers);
        self.strings.extend_from_slice(&other.strings);
        self.arrays.extend_from_slice(&other.arrays);
        self.objects.extend_from_slice(&other.objects);
        self.doubt(&other.doubts);
    }
}

type Operand = (TermId, Rc<Values>);

impl Algebra<'_> {
    pub fn values(&mut self, term: TermId) -> Result<Rc<Values>, Error> {
        Ok(self.try_values(term)?.expect("only a probe runs inside an expansion"))
    }

    /// `None` if the term depends on one that is being expanded.
    fn try_values(&mut self, root: TermId) -> Result<Option<Rc<Values>>, Error> {
        let done = |algebra: &Self, term| match &algebra.entry(term).expansion {
            Expansion::Done(values) => Some((term, values.clone())),
            _ => None,
        };
        let (mut stack, mut next) = (Vec::new(), Some(root));
        while let Some(term) = next {
            self.budget.spend(1)?;
            match self.entry(term).expansion {
                Expansion::Done(_) => {}
                Expansion::UnderWay => return Ok(None),
                Expansion::Unknown => {
                    let operands = self.operands(term);
                    self.budget.spend(30 + operands.len())?;
                    let ready = operands.iter().map(|&operand| done(self, operand));
                    if let Some(operands) = ready.collect::<Option<Vec<_>>>() {
                        self.entry_mut(term).expansion = Expansion::UnderWay;
                        let values = self.expand(term, &operands)?;
                        self.entry_mut(term).expansion = Expansion::Done(values);
                    } else {
                        stack.push(term);
                        stack.extend(operands);
                    }
                }
            }
            next = stack.pop();
        }
        Ok(done(self, root).map(|(_, values)| values))
    }

    /// The values of a term, if they can be had from inside another's expansion.
    pub(super) fn probe(&mut self, term: TermId) -> Result<Option<Rc<Values>>, Error> {
        if self.probe_depth == MOST_PROBES {
            return Ok(None);
        }
        self.probe_depth += 1;
        let values = self.try_values(term);
        self.probe_depth -= 1;
        values
    }

    /// Whether no value satisfies the term. False is also the answer when that is not known.
    pub fn is_empty(&mut self, term: TermId) -> Result<bool, Error> {
        if let Some(known) = self.entry(term).is_empty {
            return Ok(known);
        }
        if let Some(values) = self.probe(term)? {
            self.probe_depth += 1;
            // A term that leads back to itself finds this answer.
            self.entry_mut(term).is_empty = Some(false);
            let scalars = values.constants.len() + values.numbers.len() + values.strings.len();
            let mut is_empty = scalars == 0;
            for array in &values.arrays {
                is_empty = is_empty && self.any_is_empty(array.required_items())?;
            }
            for object in &values.objects {
                is_empty = is_empty && self.any_is_empty(object.required_values())?;
            }
            self.entry_mut(term).is_empty = Some(is_empty);
            self.probe_depth -= 1;
        }
        Ok(self.is_known_empty(term))
    }

    /// Whether an earlier test found the term empty.
    pub fn is_known_empty(&self, term: TermId) -> bool {
        term == TermId::NOTHING || self.entry(term).is_empty == Some(true)
    }

    fn any_is_empty(&mut self, terms: impl Iterator<Item = TermId>) -> Result<bool, Error> {
        for term in terms {
            self.budget.spend(1)?;
            if self.is_empty(term)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it is known that no value satisfies both terms.
    pub fn are_disjoint(&mut self, a: TermId, b: TermId) -> Result<bool, Error> {
        self.budget.spend(20)?;
        let both = self.and(a, b);
        self.is_empty(both)
    }

    /// Whether every value of `inner` is known to satisfy `outer`.
    pub fn implies(&mut self, inner: TermId, outer: TermId) -> Result<bool, Error> {
        let negated = self.not(outer);
        Ok(outer == TermId::ANY || self.are_disjoint(inner, negated)?)
    }

    /// Divides a term by which of `tests` its values fail. Each test and each part comes with a
    /// set of bits; a part has those of all the tests that it fails.
    pub fn split(
        &mut self,
        term: TermId,
        tests: impl IntoIterator<Item = (TermId, u64)>,
    ) -> Result<Vec<(TermId, u64)>, Stop> {
        let mut parts = vec![(term, 0)];
        for (test, bits) in tests.into_iter().filter(|&(test, _)| test != TermId::ANY) {
            for index in 0..parts.len() {
                let (part, failed) = parts[index];
                if self.are_disjoint(part, test)? {
                    parts[index].1 |= bits;
                } else if !self.implies(part, test)? {
                    parts[index].0 = self.and(part, test);
                    parts.push((self.and_not(part, test), failed | bits));
                }
            }
            if parts.len() > MOST_CASES {
                return Err(Problem::TooManyCases.into());
            }
        }
        Ok(parts)
    }

    fn expand(&mut self, id: TermId, operands: &[Operand]) -> Result<Rc<Values>, Error> {
        let everything = || Values::of_types(Types::ALL);
        let term = self.term(id).clone();
        let mut values = match &term {
            Term::Reference(_) => return Ok(operands[0].1.clone()),
            Term::Types(types) => Values::of_types(*types),
            Term::Constants(list) => Values { constants: list.to_vec(), ..Values::default() },
            Term::Number(shape) => Values { numbers: self.alone(&**shape)?, ..everything() },
            Term::String(shape) => Values { strings: self.alone(&**shape)?, ..everything() },
            Term::Array(shape) => Values { arrays: self.alone(&**shape)?, ..everything() },
            Term::Object(shape) => {
                let objects = Vec::from_iter(shape.has_room().then(|| shape.clone()));
                Values { objects, ..everything() }
            }
            Term::Unenforced => Values { doubts: vec![(id, Problem::Reported)], ..everything() },
            Term::All(_) => self.expand_all(operands)?,
            Term::AnyOf(_) | Term::OneOf(_) => {
                self.expand_union(id, operands, matches!(term, Term::OneOf(_)))?
            }
            Term::Not(_) => {
                let mut values = everything();
                let candidates = std::mem::take(&mut values.constants);
                for constant in candidates {
                    if !self.holds(&operands[0], constant)? {
                        values.constants.push(constant);
                    }
                }
                if self.entry(id).negations > MOST_NEGATIONS {
                    values.doubt(&[(id, Problem::TooManyCases)]);
                } else {
                    self.subtract_shapes(&mut values, &operands[0].1, id)?;
                }
                values
            }
        };
        values.typed_integer |= operands.iter().any(|(_, operand)| operand.typed_integer);
        if !values.has_shapes() {
            // Constants are validated one by one, so they are exact.
            values.doubts.clear();
        }
        self.budget.check_memory(self.terms.len() * 4 * size_of::<Values>())?;
        Ok(Rc::new(values))
    }

    /// A shape as written, simplified.
    fn alone<S: Shape>(&mut self, shape: &S) -> Result<Vec<Rc<S>>, Error> {
        match shape.intersect(&S::default(), self) {
            Ok(shape) => Ok(Vec::from_iter(shape.map(Rc::new))),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Unenforceable(_)) => {
                unreachable!("a shape does not grow when met with everything")
            }
        }
    }

    fn holds(&mut self, (term, values): &Operand, constant: ConstantId) -> Result<bool, Error> {
        self.budget.spend(2)?;
        if values.constants.binary_search(&constant).is_ok() {
            return Ok(true);
        }
        Ok(values.has_shape_for(self.constants.get(constant)) && self.satisfies(*term, constant)?)
    }

    /// The constants of all operands, sorted, with their repeats.
    fn candidates(&self, operands: &[Operand]) -> Result<Vec<ConstantId>, Error> {
        self.budget.spend(operands.iter().map(|(_, values)| values.constants.len()).sum())?;
        let mut all = Vec::from_iter(operands.iter().flat_map(|(_, v)| &v.constants).copied());
        all.sort_unstable();
        Ok(all)
    }

    fn expand_all(&mut self, operands: &[Operand]) -> Result<Values, Error> {
        let Some(((_, first), rest)) = operands.split_first() else {
            return Ok(Values::of_types(Types::ALL));
        };
        let mut values = Values::default();
        // Beside an enum, every other keyword only has to validate its values.
        if operands.iter().all(|(_, operand)| operand.has_shapes()) {
            values.add_shapes(first);
            for (term, other) in rest {
                let problem = [
                    self.intersect(&mut values.numbers, &other.numbers),
                    self.intersect(&mut values.strings, &other.strings),
                    self.intersect(&mut values.arrays, &other.arrays),
                    self.intersect(&mut values.objects, &other.objects),
                ];
                note(&mut values, *term, problem)?;
                values.doubt(&other.doubts);
            }
        }
        let mut candidates = self.candidates(operands)?;
        candidates.dedup();
        'candidates: for constant in candidates {
            for operand in operands {
                if !self.holds(operand, constant)? {
                    continue 'candidates;
                }
            }
            values.constants.push(constant);
        }
        Ok(values)
    }

    /// With `exclusive`, a value of several operands is left out.
    fn expand_union(
        &mut self,
        id: TermId,
        operands: &[Operand],
        exclusive: bool,
    ) -> Result<Values, Error> {
        let mut values = Values::default();
        let shaped = Vec::from_iter((0..operands.len()).filter(|&i| operands[i].1.has_shapes()));
        for &index in &shaped {
            let mut own = Values::default();
            own.add_shapes(&operands[index].1);
            for other in (0..operands.len()).filter(|&other| exclusive && other != index) {
                self.subtract_shapes(&mut own, &operands[other].1, id)?;
            }
            values.add_shapes(&own);
        }
        values.strings = StringShape::merge(values.strings, self.budget)?;
        self.tidy(&mut values.numbers)?;
        self.tidy(&mut values.strings)?;
        self.tidy(&mut values.arrays)?;
        self.tidy(&mut values.objects)?;
        for repeats in self.candidates(operands)?.chunk_by(|a, b| a == b) {
            let (constant, mut matches) = (repeats[0], repeats.len());
            for operand in shaped.iter().map(|&index| &operands[index]).filter(|_| exclusive) {
                let is_counted = operand.1.constants.binary_search(&constant).is_ok();
                matches += usize::from(!is_counted && self.holds(operand, constant)?);
            }
            if !exclusive || matches == 1 {
                values.constants.push(constant);
            }
        }
        Ok(values)
    }

    /// Takes all of `other` out of the shapes of `values`. `id` is blamed if that fails.
    fn subtract_shapes(
        &mut self,
        values: &mut Values,
        other: &Values,
        id: TermId,
    ) -> Result<(), Error> {
        self.budget.spend(4)?;
        if !other.doubts.is_empty() {
            values.doubt(&other.doubts);
            return Ok(());
        }
        let outcomes = [
            self.subtract(&mut values.numbers, &other.numbers, &other.constants),
            self.subtract(&mut values.strings, &other.strings, &other.constants),
            self.subtract(&mut values.arrays, &other.arrays, &other.constants),
            self.subtract(&mut values.objects, &other.objects, &other.constants),
        ];
        note(values, id, outcomes)
    }

    /// Leaves `cases` as they were if it stops.
    fn intersect<S: Shape>(
        &mut self,
        cases: &mut Vec<Rc<S>>,
        others: &[Rc<S>],
    ) -> Result<(), Stop> {
        let is_everything = |cases: &[Rc<S>]| matches!(cases, [only] if **only == S::default());
        if is_everything(cases) {
            *cases = others.to_vec();
        } else if !cases.is_empty() && !is_everything(others) {
            let mut product = Vec::new();
            for case in cases.iter() {
                for other in others {
                    self.budget.spend(20)?;
                    product.extend(case.intersect(other, self)?.map(Rc::new));
                }
                if product.len() > MOST_CASES.max(cases.len()).max(others.len()) {
                    return Err(Problem::TooManyCases.into());
                }
            }
            self.tidy(&mut product)?;
            *cases = product;
        }
        Ok(())
    }

    /// Leaves too many values in `cases` if it stops.
    fn subtract<S: Shape>(
        &mut self,
        cases: &mut Vec<Rc<S>>,
        others: &[Rc<S>],
        constants: &[ConstantId],
    ) -> Result<(), Stop> {
        for other in others {
            *cases = self.replace_each(cases, |case, algebra| case.subtract(other, algebra))?;
        }
        if constants.last().is_some_and(|&last| last > ConstantId::TRUE) {
            self.budget.spend(cases.len() * constants.len())?;
            *cases = self.replace_each(cases, |case, algebra| case.remove(constants, algebra))?;
        }
        Ok(())
    }

    pub(super) fn replace_each<S: Shape>(
        &mut self,
        cases: &[Rc<S>],
        mut replace: impl FnMut(&Rc<S>, &mut Self) -> Cases<S>,
    ) -> Cases<S> {
        let mut replaced = Vec::new();
        for case in cases {
            self.budget.spend(20)?;
            replaced.extend(replace(case, self)?);
            if replaced.len() > MOST_CASES.max(cases.len()) {
                return Err(Problem::TooManyCases.into());
            }
        }
        self.tidy(&mut replaced)?;
        Ok(replaced)
    }

    /// Drops repeated cases, and all others if one is the whole type.
    fn tidy<S: Shape>(&self, cases: &mut Vec<Rc<S>>) -> Result<(), Error> {
        if cases.len() > 1 {
            self.budget.spend(20 * cases.len())?;
            let mut seen = FxHashSet::default();
            cases.retain(|case| seen.insert(case.clone()));
            if seen.contains(&S::default()) {
                *cases = vec![Rc::default()];
            }
        }
        Ok(())
    }
}

/// Turns each operation that gave up into a doubt about `term`.
fn note(values: &mut Values, term: TermId, outcomes: [Result<(), Stop>; 4]) -> Result<(), Error> {
    for outcome in outcomes {
        match outcome {
            Ok(()) => {}
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Unenforceable(problem)) => values.doubt(&[(term, problem)]),
        }
    }
    Ok(())
}
