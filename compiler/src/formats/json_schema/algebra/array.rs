//! Sets of arrays.

use std::rc::Rc;

use super::expand::{Cases, Shape};
use super::{Algebra, Constant, ConstantId, Problem, Stop, TermId, lower_max, outside};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ArrayShape {
    pub prefix: Vec<TermId>,
    /// For the items after the prefix.
    pub rest: TermId,
    pub min: u64,
    pub max: Option<u64>,
    pub unique: bool,
    pub contains: Vec<Contains>,
}

/// Of the items from index `from` on, `min` to `max` satisfy `item`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Contains {
    pub from: usize,
    pub item: TermId,
    pub min: u64,
    pub max: Option<u64>,
}

impl ArrayShape {
    /// The shape that holds one array.
    pub fn exactly(items: &[ConstantId], algebra: &mut Algebra<'_>) -> Self {
        let prefix = items.iter().map(|&item| algebra.only_nested(item)).collect();
        Self { prefix, min: items.len() as u64, max: Some(items.len() as u64), ..Self::default() }
    }

    pub fn item(&self, index: usize) -> TermId {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }

    /// The terms of the items that must be there.
    pub(super) fn required_items(&self) -> impl Iterator<Item = TermId> {
        let count = usize::try_from(self.min).unwrap_or(usize::MAX);
        self.prefix.iter().copied().chain([self.rest]).take(count)
    }

    fn limit(&mut self, min: u64, max: Option<u64>) {
        self.min = self.min.max(min);
        self.max = lower_max(self.max, max);
    }

    /// Adds a count, as bounds on the length where it can. False if it cannot be met.
    fn count(&mut self, contains: Contains, algebra: &mut Algebra<'_>) -> Result<bool, Stop> {
        let (mut all_match, mut none_match) = (true, true);
        for &item in self.prefix.iter().skip(contains.from).chain([&self.rest]) {
            none_match = none_match && algebra.are_disjoint(item, contains.item)?;
            all_match = all_match && algebra.implies(item, contains.item)?;
        }
        if none_match {
            return Ok(contains.min == 0);
        }
        let length = |count: u64| count.saturating_add(contains.from as u64);
        let min = if contains.min > 0 { length(contains.min) } else { 0 };
        self.limit(min, contains.max.map(length).filter(|_| all_match));
        let says_more = !all_match && (contains.min > 0 || contains.max.is_some());
        if says_more && !self.contains.contains(&contains) {
            self.contains.push(contains);
        }
        Ok(contains.max.is_none_or(|max| contains.min <= max))
    }
}

impl Shape for ArrayShape {
    fn intersect(&self, other: &Self, algebra: &mut Algebra<'_>) -> Result<Option<Self>, Stop> {
        let mut shape = Self { min: self.min, max: self.max, ..Self::default() };
        shape.limit(other.min, other.max);
        let fixed = self.prefix.len().max(other.prefix.len());
        algebra.budget.spend(10 * fixed)?;
        for index in 0..=fixed {
            let (a, b) = (self.item(index), other.item(index));
            let item = algebra.and(a, b);
            let is_new = item != a && item != b;
            let is_past_end = shape.max.is_some_and(|max| max <= index as u64);
            if is_past_end || item == TermId::NOTHING || is_new && algebra.is_empty(item)? {
                shape.limit(0, Some(index as u64));
                shape.rest = TermId::NOTHING;
                break;
            } else if index < fixed {
                shape.prefix.push(item);
            } else {
                shape.rest = item;
            }
        }
        for &contains in self.contains.iter().chain(&other.contains) {
            if !shape.count(contains, algebra)? {
                return Ok(None);
            }
        }
        shape.unique = (self.unique || other.unique) && shape.max.is_none_or(|max| max > 1);
        Ok(shape.max.is_none_or(|max| shape.min <= max).then_some(shape))
    }

    fn subtract(self: &Rc<Self>, other: &Rc<Self>, algebra: &mut Algebra<'_>) -> Cases<Self> {
        let Some(common) = self.intersect(other, algebra)? else { return Ok(vec![self.clone()]) };
        if common.unique && !self.unique {
            return Err(Problem::RepeatedItems.into());
        }
        let any = Self::default;
        let counting = |contains| Self { contains: vec![contains], ..any() };
        let lengths = outside(other.min, other.max).map(|(min, max)| Self { min, max, ..any() });
        let mut pieces = Vec::from_iter(lengths);
        for (index, &item) in other.prefix.iter().enumerate() {
            algebra.budget.spend(index)?;
            let mut prefix = vec![TermId::ANY; index];
            prefix.push(algebra.not(item));
            pieces.push(Self { prefix, min: index as u64 + 1, ..any() });
        }
        let (from, item) = (other.prefix.len(), algebra.not(other.rest));
        pieces.push(counting(Contains { from, item, min: 1, max: None }));
        for &contains in &other.contains {
            let counts = outside(contains.min, contains.max);
            pieces.extend(counts.map(|(min, max)| counting(Contains { min, max, ..contains })));
        }
        let mut cases = Vec::new();
        for piece in pieces {
            cases.extend(self.intersect(&piece, algebra)?.map(Rc::new));
        }
        Ok(cases)
    }

    fn remove(self: &Rc<Self>, constants: &[ConstantId], algebra: &mut Algebra<'_>) -> Cases<Self> {
        let mut cases = vec![self.clone()];
        for &id in constants {
            if let Constant::Array(items) = algebra.constants.get(id).clone() {
                let array = Rc::new(Self::exactly(&items, algebra));
                cases =
                    algebra.replace_each(&cases, |case, algebra| case.subtract(&array, algebra))?;
            }
        }
        Ok(cases)
    }
}
