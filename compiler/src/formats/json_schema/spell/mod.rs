//! Writes sets of values as grammar rules.
//!
//! Every shape becomes one rule, however often it is used. Arrays and objects wait in a queue,
//! so the depth of a schema costs no recursion.

mod array;
mod character;
mod machine;
mod members;
mod number;
mod object;
mod string;
mod whitespace;

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::character::Characters;
use self::whitespace::Punctuation;
use super::algebra::{
    Algebra, ArrayShape, Constant, ConstantId, Doubt, NumberShape, ObjectShape, Problem, Stop,
    StringShape, TermId, Values,
};
use super::options::{JsonOptions, KeyOrder};
use super::report::{Place, Report};
use crate::error::{Error, ErrorKind};
use crate::grammar::{ExprId, Grammar, RuleId};
use crate::source::Span;

/// Adds the texts of a term's values to a grammar. `place` is the schema that it was read from.
pub(super) fn spell<'a>(
    term: TermId,
    place: Place<'a>,
    options: JsonOptions,
    algebra: &mut Algebra<'a>,
    report: &mut Report<'_>,
    grammar: &mut Grammar,
) -> Result<ExprId, Error> {
    let mut speller = Speller {
        punctuation: Punctuation::new(options, place.span(), grammar),
        characters: Characters::new(place.span()),
        key_order: options.key_order,
        algebra,
        report,
        grammar,
        terms: FxHashMap::default(),
        shapes: FxHashMap::default(),
        queue: VecDeque::new(),
        subject: Subject { term, place, depth: 0 },
    };
    let root = speller.value(term)?;
    while let Some((rule, shape, subject)) = speller.queue.pop_front() {
        speller.subject = Subject { depth: subject.depth + 1, ..subject };
        let body =
            speller.algebra.budget.check_nesting(subject.depth).and_then(|()| speller.body(shape));
        let body = body.map_err(|error| error.at(subject.place.location()))?;
        speller.grammar.define(rule, body);
    }
    Ok(root)
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Shape {
    Number(Rc<NumberShape>),
    String(Rc<StringShape>),
    Array(Rc<ArrayShape>),
    Object(Rc<ObjectShape>),
}

/// What is being spelled, for the names of rules and for blame.
#[derive(Clone, Copy)]
struct Subject<'a> {
    term: TermId,
    place: Place<'a>,
    /// How many arrays and objects are around it, by the shortest way there.
    depth: usize,
}

struct Speller<'a, 's, 'f> {
    algebra: &'s mut Algebra<'a>,
    report: &'s mut Report<'f>,
    grammar: &'s mut Grammar,
    punctuation: Punctuation,
    characters: Characters,
    key_order: KeyOrder,
    terms: FxHashMap<TermId, ExprId>,
    shapes: FxHashMap<Shape, ExprId>,
    queue: VecDeque<(RuleId, Shape, Subject<'a>)>,
    subject: Subject<'a>,
}

/// Adds a rule, and gives a call to it.
fn rule(grammar: &mut Grammar, name: impl Into<String>, span: Span, body: ExprId) -> ExprId {
    let rule = grammar.declare(name, span);
    grammar.define(rule, body);
    grammar.call(rule)
}

impl<'a> Speller<'a, '_, '_> {
    fn value(&mut self, mut term: TermId) -> Result<ExprId, Error> {
        term = self.algebra.target(term);
        if let Some(&expr) = self.terms.get(&term) {
            return Ok(expr);
        }
        let subject = self.subject_of(term);
        let values =
            self.algebra.values(term).map_err(|error| error.at(subject.place.location()))?;
        let expr = self.union(&values, subject)?;
        self.terms.insert(term, expr);
        Ok(expr)
    }

    fn subject_of(&self, term: TermId) -> Subject<'a> {
        let place = self.algebra.origin(term).unwrap_or(self.subject.place);
        Subject { term, place, ..self.subject }
    }

    fn union(&mut self, values: &Values, subject: Subject<'a>) -> Result<ExprId, Error> {
        for &Doubt { term, problem, .. } in &values.doubts {
            self.give_up(Subject { term, ..subject }, problem)?;
        }
        let has = |problem| values.doubts.iter().any(|doubt| doubt.problem == problem);
        if self.report.has_errors() && has(Problem::TooManyCases) {
            // The grammar will not be used, and its many cases are slow to spell.
            return self.value(TermId::ANY);
        }
        let mut options = Vec::new();
        for &constant in &values.constants {
            options.push(self.constant(constant, values.typed_integer, subject)?);
        }
        let shapes = (values.numbers.iter().cloned().map(Shape::Number))
            .chain(values.strings.iter().cloned().map(Shape::String))
            .chain(values.arrays.iter().cloned().map(Shape::Array))
            .chain(values.objects.iter().cloned().map(Shape::Object));
        let are_sure = !has(Problem::Disputed);
        for shape in shapes.filter(|_| are_sure) {
            options.push(self.shape(shape, subject)?);
        }
        let choice = self.grammar.choice(options.iter().copied());
        if options.len() < 2 {
            return Ok(choice);
        }
        let name = match subject.term {
            TermId::ANY => "any value".into(),
            _ => subject.place.pointer(),
        };
        self.algebra.budget.spend(name.len())?;
        Ok(rule(self.grammar, name, subject.place.span(), choice))
    }

    /// A call to the rule for a shape.
    fn shape(&mut self, shape: Shape, subject: Subject<'a>) -> Result<ExprId, Error> {
        if let Some(&call) = self.shapes.get(&shape) {
            return Ok(call);
        }
        let (kind, is_generic) = match &shape {
            Shape::Number(shape) if **shape == NumberShape::integers() => ("integer", true),
            Shape::Number(shape) => ("number", **shape == NumberShape::default()),
            Shape::String(shape) => ("string", **shape == StringShape::default()),
            Shape::Array(shape) => ("array", **shape == ArrayShape::default()),
            Shape::Object(shape) => ("object", **shape == ObjectShape::default()),
        };
        let name = match is_generic {
            true => format!("any {kind}"),
            false => format!("{kind} at {}", subject.place.pointer()),
        };
        self.algebra.budget.spend(50 + name.len())?;
        self.algebra.budget.check_memory(self.grammar.exprs.len() * 64)?;
        let rule = self.grammar.declare(name, subject.place.span());
        let call = self.grammar.call(rule);
        self.shapes.insert(shape.clone(), call);
        self.queue.push_back((rule, shape, subject));
        Ok(call)
    }

    /// A shape that cannot be spelled is reported, and gives way to a wider one.
    fn body(&mut self, mut shape: Shape) -> Result<ExprId, Error> {
        loop {
            let spelled = match &shape {
                Shape::Number(shape) => match shape.only_integer() {
                    Some(only) if self.algebra.has_draft4_integers => {
                        Ok(number::constant(only, true, self.grammar))
                    }
                    _ => number::spell(shape, self.grammar, self.algebra.budget),
                },
                Shape::String(shape) => self.string(shape),
                Shape::Array(shape) => self.array(shape),
                Shape::Object(shape) => self.object(shape),
            };
            match spelled {
                Ok(body) => return Ok(body),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Unenforceable(problem)) => {
                    self.give_up(self.subject, problem)?;
                    shape.widen(problem);
                }
            }
        }
    }

    fn give_up(&mut self, subject: Subject<'a>, problem: Problem) -> Result<(), Error> {
        let Some((keywords, reason, way_out)) = problem.explain() else { return Ok(()) };
        self.algebra.budget.spend(1_000)?;
        for keyword in self.algebra.blame(subject.term, keywords).unwrap_or(vec![subject.place]) {
            self.report.unenforced(ErrorKind::Unsupported, keyword, reason, way_out)?;
        }
        Ok(())
    }

    fn constant(
        &mut self,
        id: ConstantId,
        typed_integer: bool,
        subject: Subject<'a>,
    ) -> Result<ExprId, Error> {
        self.algebra.budget.spend(10)?;
        Ok(match self.algebra.constants.get(id).clone() {
            Constant::Null => self.grammar.literal("null"),
            Constant::Bool(value) => self.grammar.literal(value.to_string()),
            Constant::Number(number) => {
                let must_be_plain = self.algebra.has_draft4_integers && number.is_integer();
                number::constant(&number, typed_integer || must_be_plain, self.grammar)
            }
            Constant::String(text) => self.grammar.literal(character::quoted(text)),
            Constant::Array(items) => {
                let shape = ArrayShape::exactly(&items, self.algebra);
                self.shape(Shape::Array(Rc::new(shape)), subject)?
            }
            Constant::Object(members) => {
                let shape = ObjectShape::exactly(&members, self.algebra);
                self.shape(Shape::Object(Rc::new(shape)), subject)?
            }
        })
    }
}

impl Shape {
    /// Drops the constraint that caused a problem. Each call drops something.
    fn widen(&mut self, problem: Problem) {
        match self {
            Self::Number(shape) => {
                let shape = Rc::make_mut(shape);
                if shape
                    .divisors
                    .iter()
                    .any(|pair| !NumberShape::integers().divisors.contains(pair))
                {
                    let is_integer = shape.has_only_integers();
                    shape.divisors =
                        if is_integer { NumberShape::integers().divisors } else { Vec::new() };
                } else {
                    (shape.lower, shape.upper) = (None, None);
                }
            }
            Self::String(shape) => {
                let shape = Rc::make_mut(shape);
                (shape.min, shape.max) = (0, None);
            }
            Self::Array(shape) if problem == Problem::UniqueItems => {
                Rc::make_mut(shape).unique = false
            }
            Self::Array(shape) => Rc::make_mut(shape).contains.clear(),
            Self::Object(shape) => {
                let shape = Rc::make_mut(shape);
                match problem {
                    Problem::DistinctKeys => shape.min = 1,
                    Problem::CountedKeys => (shape.min, shape.max) = (0, None),
                    _ if shape.excluded.is_empty() => shape.others.clear(),
                    _ => shape.excluded.clear(),
                }
            }
        }
    }
}
