//! The keywords that apply to a value of any type, and those that combine schemas.

use super::vocabulary::Draft;
use super::{Keywords, Reader, Schema};
use crate::error::{Error, ErrorKind, nearest_name};
use crate::formats::json_schema::algebra::{Constant, ObjectShape, Property, Term, TermId, Types};
use crate::formats::json_schema::report::Place;
use crate::options::ExtraKeys;

impl<'a> Reader<'a, '_, '_> {
    /// The subschemas have been read already.
    pub(super) fn read_schema(
        &mut self,
        schema: Schema<'a>,
        keywords: &Keywords<'a>,
    ) -> Result<TermId, Error> {
        if let Some(stated) = schema.place.get("$schema").filter(|_| schema.draft == Draft::V3) {
            let reason = "draft 3 is not supported";
            return self.unenforced(
                ErrorKind::Unsupported,
                stated,
                reason,
                "move to a later draft",
            );
        }
        // Parts stay in written order, which is the order of the properties that they declare.
        let mut parts = Vec::new();
        for &keyword in &keywords.0 {
            let part = match keyword.name() {
                "type" => self.types(keyword, schema.draft)?,
                "enum" if !keyword.value.is_array() => self.invalid(keyword, "an array")?,
                "enum" => self.constants(keyword.children())?,
                "const" => self.constants([keyword])?,
                "pattern" => self.pattern(keyword, keyword.value.as_str())?,
                "format" => self.format(keyword, keywords)?,
                "properties" => self.properties(keywords)?,
                "$ref" | "$dynamicRef" | "$recursiveRef" => self.reference(schema, keyword)?,
                "allOf" | "anyOf" | "oneOf" => self.combination(keyword)?,
                "not" => self.subschema(keyword).map(|term| self.algebra.not(term))?,
                "if" => self.conditional(keyword, keywords)?,
                "dependencies" | "dependentRequired" | "dependentSchemas" => {
                    self.dependencies(keyword, schema.place)?
                }
                _ => continue,
            };
            parts.push((part, keyword.name()));
        }
        if schema.draft == Draft::V7 && !schema.draft.reads_only_ref(schema.place.value) {
            parts.push((self.content(schema.place)?, ""));
        }
        parts.extend(self.shapes(keywords)?.into_iter().map(|part| (part, "")));
        if self.extra_keys == ExtraKeys::Forbid && !schema.is_test {
            parts.extend(self.listing(keywords)?.map(|part| (part, "")));
        }
        for name in ["unevaluatedItems", "unevaluatedProperties"] {
            if let Some(keyword) = keywords.get(name) {
                let reference = self.algebra.reference();
                self.unevaluated.push((reference, schema, keyword));
                parts.push((reference, name));
            }
        }
        for name in ["anyOf", "oneOf"] {
            if let Some(branches) = keywords.get(name) {
                let is_plain = |part: &&(_, &str)| ["type", "enum", "const", ""].contains(&part.1);
                let plain = Vec::from_iter(parts.iter().filter(is_plain).map(|part| part.0));
                let siblings = self.algebra.all(&plain);
                self.expect_satisfiable(branches, siblings);
            }
        }
        let parts = Vec::from_iter(parts.into_iter().map(|part| part.0));
        if parts.len() > 1 {
            parts.iter().for_each(|&part| self.algebra.record_origin(part, schema.place));
        }
        self.algebra
            .budget
            .spend(parts.iter().map(|&part| self.algebra.operands(part).len()).sum())?;
        Ok(self.algebra.all(&parts))
    }

    /// Has each schema in a keyword checked, together with `siblings`, once all are read.
    pub(super) fn expect_satisfiable(&mut self, keyword: Place<'a>, siblings: TermId) {
        for place in keyword.children() {
            if let Some(&term) =
                self.terms.get(&place.id()).filter(|&&term| term != TermId::NOTHING)
            {
                self.satisfiable.push((self.algebra.and(siblings, term), place));
            }
        }
    }

    fn types(&mut self, keyword: Place<'a>, draft: Draft) -> Result<TermId, Error> {
        let one = (!keyword.value.is_array()).then_some(keyword);
        let mut types = Types::default();
        for place in one.into_iter().chain(keyword.children()) {
            let Some(name) = place.value.as_str() else {
                return self.invalid(keyword, "the name of a type, or an array of names");
            };
            let Some(named) = Types::named(name) else {
                let by_prefix = || Types::NAMES.into_iter().find(|known| known.starts_with(name));
                let way_out = match by_prefix().or(nearest_name(name, Types::NAMES)) {
                    Some(meant) => format!("write {meant:?}"),
                    None => format!("use one of {}", Types::NAMES.join(", ")),
                };
                let reason = format!("{name:?} is not a type");
                return self.unenforced(ErrorKind::Syntax, keyword, &reason, &way_out);
            };
            types = types.with(named);
        }
        self.algebra.has_draft4_integers |= draft == Draft::V4 && types.has(Types::INTEGER);
        Ok(self.algebra.add(Term::Types(types)))
    }

    fn constants(&mut self, places: impl IntoIterator<Item = Place<'a>>) -> Result<TermId, Error> {
        let mut constants = Vec::new();
        for place in places {
            let span = place.value.span();
            self.algebra.budget.spend(10 + span.end - span.start)?;
            constants.push(self.algebra.constants.read(place.value));
        }
        Ok(self.algebra.one_of_constants(constants))
    }

    fn reference(&mut self, schema: Schema<'a>, keyword: Place<'a>) -> Result<TermId, Error> {
        let Some(text) = keyword.value.as_str() else { return self.invalid(keyword, "a string") };
        self.algebra.budget.spend(100 + text.len())?;
        let references = self.references()?;
        let target = match references.resolve(schema.place, text)? {
            Ok(target) if keyword.name() == "$ref" => Ok(target),
            Ok(target) => {
                references.dynamic(target, text).map_err(|why| (ErrorKind::Unsupported, why))
            }
            Err(why) => Err((ErrorKind::UndefinedRule, why)),
        };
        let target = match target {
            Ok(target) => target,
            Err((kind, (reason, way_out))) => {
                return self.unenforced(kind, keyword, &reason, &way_out);
            }
        };
        self.links.insert(keyword.id(), target);
        Ok(*self.targets.entry(target.id()).or_insert_with(|| {
            let reference = self.algebra.reference();
            self.algebra.record_origin(reference, target);
            self.queue.push_back((reference, target));
            reference
        }))
    }

    pub(super) fn subschemas(&mut self, keyword: Place<'a>) -> Result<Vec<TermId>, Error> {
        keyword.children().map(|place| self.subschema(place)).collect()
    }

    fn combination(&mut self, keyword: Place<'a>) -> Result<TermId, Error> {
        if !keyword.value.is_array() {
            return self.invalid(keyword, "an array of schemas");
        }
        let operands = self.subschemas(keyword)?;
        Ok(match keyword.name() {
            "allOf" => self.algebra.all(&operands),
            "anyOf" => self.algebra.any_of(&operands),
            _ => self.algebra.one_of(&operands),
        })
    }

    fn conditional(
        &mut self,
        keyword: Place<'a>,
        keywords: &Keywords<'a>,
    ) -> Result<TermId, Error> {
        let condition = self.subschema(keyword)?;
        let then = self.optional_subschema(keywords.get("then"))?;
        let otherwise = self.optional_subschema(keywords.get("else"))?;
        if then == otherwise {
            return Ok(then);
        }
        let cases = [self.algebra.and(condition, then), self.algebra.and_not(otherwise, condition)];
        Ok(self.algebra.any_of(&cases))
    }

    /// The objects that have this key, or those that lack it; and all other values.
    pub(super) fn presence(&mut self, name: &'a str, present: bool) -> TermId {
        let name = self.algebra.constants.add(Constant::String(name));
        let value = if present { TermId::ANY } else { TermId::NOTHING };
        self.object(ObjectShape::with(vec![Property::undeclared(name, value, present)]))
    }

    fn dependencies(&mut self, keyword: Place<'a>, schema: Place<'a>) -> Result<TermId, Error> {
        if !keyword.value.is_object() {
            return self.invalid(keyword, "an object");
        }
        let objects = self.algebra.add(Term::Types(Types::OBJECT));
        let mut rules = Vec::new();
        for dependency in keyword.children() {
            let name = dependency.name();
            let present = self.presence(name, true);
            if dependency.value.is_array() || keyword.name() == "dependentRequired" {
                let needed = self.required(dependency)?;
                let complete = self.object(ObjectShape::with(needed));
                let trigger = self.algebra.and(objects, present);
                let broken = self.algebra.and_not(trigger, complete);
                rules.push(self.algebra.not(broken));
            } else {
                let consequence = self.subschema(dependency)?;
                let cases = [self.presence(name, false), self.algebra.and(present, consequence)];
                rules.push(self.algebra.any_of(&cases));
            }
        }
        rules.iter().for_each(|&rule| self.algebra.record_origin(rule, schema));
        Ok(self.algebra.all(&rules))
    }
}
