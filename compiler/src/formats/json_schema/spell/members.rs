//! Sorts the members of an object by how its automaton keeps track of them.

use super::notation::Key;
use super::{Speller, Subject, rule};
use crate::error::Error;
use crate::formats::json_schema::algebra::{
    ConstantId, Doubt, ObjectShape, Property, Stop, TermId,
};
use crate::grammar::{ExprId, Grammar};
use crate::options::KeyOrder;

/// Each name whose place is free doubles the states: so many are tracked for convenience,
const FEW_FREE: usize = 4;
/// and so many where any order was asked for and they must be tracked.
const MOST_FREE: usize = 10;

/// A set of the shapes that an object's shape excludes, as bits.
pub(super) type Rivals = u64;

/// A name, or a set of keys, and what may follow it.
pub(super) struct Member {
    pub key: Key,
    pub value: TermId,
    pub required: bool,
    /// What each rival asks of the value.
    pub tests: Vec<TermId>,
    /// The rivals that require the member.
    pub needed_by: Rivals,
    /// The rivals that no value of the member fits.
    pub rules_out: Rivals,
}

impl Member {
    /// The rivals that its presence, absence or value may rule out.
    pub fn concerns(&self) -> Rivals {
        let tested = self.tests.iter().zip(0..).filter(|(test, _)| **test != TermId::ANY);
        tested.fold(self.needed_by, |rivals, (_, index)| rivals | 1 << index)
    }
}

#[derive(Default)]
pub(super) struct Members {
    /// Each at most once, in this order.
    pub ordered: Vec<Member>,
    /// Each at most once, in any order.
    pub free: Vec<Member>,
    /// Not tracked, so they may repeat.
    pub loose: Vec<Member>,
    /// Loose, but some of their values rule out a rival. No more of the kind may follow such a
    /// value, since a repeat of its key would replace it.
    pub deciding: Vec<Member>,
    /// The rivals that require a name which cannot be there.
    pub hopeless: Rivals,
}

impl Members {
    pub fn has_other_keys(&self) -> bool {
        !self.loose.is_empty() || !self.deciding.is_empty()
    }
}

impl Speller<'_, '_, '_> {
    pub(super) fn members(&mut self, shape: &ObjectShape) -> Result<Members, Stop> {
        // A name that only a rival has is no longer like the other keys.
        let mut whole = ObjectShape { excluded: Vec::new(), ..shape.clone() };
        for rival in &shape.excluded {
            whole.properties =
                whole.align(rival, self.algebra)?.iter().map(|pair| pair[0]).collect();
        }
        let views = shape.excluded.iter().map(|rival| whole.align(rival, self.algebra));
        let views = views.collect::<Result<Vec<_>, _>>()?;

        let mut members = Members::default();
        let mut named = Vec::new();
        for (index, &Property { name, value, required, declared }) in
            whole.properties.iter().enumerate()
        {
            let theirs = || views.iter().map(|view| view[index][1]);
            let needed_by =
                theirs().zip(0..).map(|(their, bit)| u64::from(their.required) << bit).sum();
            if !required && self.algebra.is_empty(value)? {
                members.hopeless |= needed_by;
                continue;
            }
            let key = self.name(self.algebra.constants.text(name).unwrap_or(""));
            let member = self.member(key, value, theirs().map(|their| their.value).collect())?;
            named.push((Member { required, needed_by, ..member }, declared));
        }
        match self.key_order {
            KeyOrder::Declared => {
                let are_few = named.iter().filter(|(_, declared)| !declared).count() <= FEW_FREE;
                named.sort_by_key(|(_, declared)| !declared);
                for (member, declared) in named {
                    if !declared && are_few { &mut members.free } else { &mut members.ordered }
                        .push(member);
                }
            }
            KeyOrder::Any => {
                self.arrange_freely(shape, named.into_iter().map(|pair| pair.0), &mut members)?
            }
        }

        let mut names = Vec::from_iter(whole.properties.iter().map(|property| property.name));
        names.sort_unstable();
        let shapes =
            Vec::from_iter([shape].into_iter().chain(shape.excluded.iter().map(|rival| &**rival)));
        for region in ObjectShape::regions(&shapes, self.algebra)? {
            let key = self.other_keys(region.keys, &names)?;
            let member = self.member(key, region.values[0], region.values[1..].to_vec())?;
            let decides = member.concerns() != member.rules_out;
            let kind = if decides { &mut members.deciding } else { &mut members.loose };
            kind.extend((key != Grammar::NOTHING).then_some(member));
        }
        Ok(members)
    }

    fn member(&mut self, name: ExprId, value: TermId, tests: Vec<TermId>) -> Result<Member, Error> {
        let mut rules_out = 0;
        for (index, &test) in tests.iter().enumerate().filter(|(_, test)| **test != TermId::ANY) {
            rules_out |= u64::from(self.algebra.are_disjoint(value, test)?) << index;
        }
        let key = self.key(name)?;
        Ok(Member { key, value, required: false, tests, needed_by: 0, rules_out })
    }

    fn arrange_freely(
        &mut self,
        shape: &ObjectShape,
        named: impl ExactSizeIterator<Item = Member>,
        members: &mut Members,
    ) -> Result<(), Error> {
        let is_counted = [shape]
            .into_iter()
            .chain(shape.excluded.iter().map(|rival| &**rival))
            .any(|shape| shape.min > 1 || shape.max.is_some());
        let tracks_all = named.len() <= FEW_FREE || is_counted;
        (members.free, members.loose) =
            named.partition(|member| tracks_all || member.required || member.concerns() != 0);
        if members.free.len() > MOST_FREE {
            members.ordered = std::mem::take(&mut members.free);
            let place = self.subject.place;
            let message = format!(
                "{} properties of the object at {} keep their declared order among themselves: \
                 at most {MOST_FREE} can be tracked in any order",
                members.ordered.len(),
                place.pointer()
            );
            self.report.warn(
                "narrowed-schema",
                place,
                message,
                "require fewer, or group them into nested objects",
            )?;
        }
        Ok(())
    }

    /// The strings of a term that are not among the sorted `names`.
    fn other_keys(&mut self, keys: TermId, names: &[ConstantId]) -> Result<ExprId, Error> {
        let values = self.algebra.values(keys)?;
        for &Doubt { term, problem, .. } in &values.doubts {
            self.give_up(Subject { term, ..self.subject }, problem)?;
        }
        let mut options = Vec::new();
        for id in values.constants.iter().filter(|id| names.binary_search(id).is_err()) {
            let text = self.algebra.constants.text(*id);
            options.extend(text.map(|text| self.name(text)));
        }
        let subject = Subject { term: keys, ..self.subject };
        for strings in &values.strings {
            options.push(self.names(strings.without(names, &self.algebra.constants), subject)?);
        }
        if !options.is_empty() && self.style().is_some_and(|style| style.closing_key.is_some()) {
            let place = self.subject.place;
            let message = format!(
                "an undeclared key of the object at {} may be closed under another undeclared \
                 name: no grammar can repeat a free text",
                place.pointer()
            );
            self.report.warn("unenforced-keyword", place, message, "declare the keys")?;
        }
        Ok(self.grammar.choice(options))
    }

    /// A rule for a part of the object being spelled that its automaton has on many edges.
    pub(super) fn shared_member(&mut self, body: ExprId) -> ExprId {
        let place = self.subject.place;
        rule(self.grammar, format!("member at {}", place.pointer()), place.span(), body)
    }
}
