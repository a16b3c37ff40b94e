//! The drafts, and the keywords that each one has.

use crate::formats::json_schema::algebra::Types;
use crate::json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    V3,
    V4,
    V6,
    V7,
    V2019,
    /// Also a schema that names no draft. The forms that older drafts had are read too.
    V2020,
}

impl Draft {
    /// The draft that a schema's own `$schema` names.
    pub fn stated(schema: Value<'_>) -> Option<Self> {
        let (_, path) = schema.get("$schema")?.as_str()?.split_once("json-schema.org/")?;
        let drafts = [
            ("draft-03/", Self::V3),
            ("draft-04/", Self::V4),
            ("draft-06/", Self::V6),
            ("draft-07/", Self::V7),
            ("draft/2019-09/", Self::V2019),
            ("draft/2020-12/", Self::V2020),
        ];
        drafts.iter().find(|(prefix, _)| path.starts_with(prefix)).map(|&(_, draft)| draft)
    }

    /// The draft of the nearest schema that states one, from this one outwards.
    pub fn around(schema: Value<'_>) -> Self {
        let outwards = std::iter::successors(Some(schema), |value| value.parent());
        outwards.filter_map(Self::stated).next().unwrap_or(Self::V2020)
    }

    /// Whether the schema has a `$ref` that makes this draft ignore everything beside it.
    pub fn reads_only_ref(self, schema: Value<'_>) -> bool {
        self <= Self::V7 && schema.get("$ref").is_some_and(|it| !it.is_null())
    }

    pub fn name(self) -> &'static str {
        ["3", "4", "6", "7", "2019-09", "2020-12"][self as usize]
    }
}

/// What a keyword's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Data,
    /// A schema, or an array of them.
    Schemas,
    /// An object of schemas.
    Named,
}

/// Every keyword that constrains a value, with the draft that brought it, sorted.
pub(super) const KEYWORDS: [(&str, Holds, Draft); 43] = [
    ("$dynamicRef", Holds::Data, Draft::V2020),
    ("$recursiveRef", Holds::Data, Draft::V2019),
    ("$ref", Holds::Data, Draft::V3),
    ("additionalItems", Holds::Schemas, Draft::V3),
    ("additionalProperties", Holds::Schemas, Draft::V3),
    ("allOf", Holds::Schemas, Draft::V3),
    ("anyOf", Holds::Schemas, Draft::V3),
    ("const", Holds::Data, Draft::V6),
    ("contains", Holds::Schemas, Draft::V6),
    ("dependencies", Holds::Named, Draft::V3),
    ("dependentRequired", Holds::Data, Draft::V2019),
    ("dependentSchemas", Holds::Named, Draft::V2019),
    ("else", Holds::Schemas, Draft::V7),
    ("enum", Holds::Data, Draft::V3),
    ("exclusiveMaximum", Holds::Data, Draft::V3),
    ("exclusiveMinimum", Holds::Data, Draft::V3),
    ("format", Holds::Data, Draft::V3),
    ("if", Holds::Schemas, Draft::V7),
    ("items", Holds::Schemas, Draft::V3),
    ("maxContains", Holds::Data, Draft::V2019),
    ("maxItems", Holds::Data, Draft::V3),
    ("maxLength", Holds::Data, Draft::V3),
    ("maxProperties", Holds::Data, Draft::V3),
    ("maximum", Holds::Data, Draft::V3),
    ("minContains", Holds::Data, Draft::V2019),
    ("minItems", Holds::Data, Draft::V3),
    ("minLength", Holds::Data, Draft::V3),
    ("minProperties", Holds::Data, Draft::V3),
    ("minimum", Holds::Data, Draft::V3),
    ("multipleOf", Holds::Data, Draft::V3),
    ("not", Holds::Schemas, Draft::V3),
    ("oneOf", Holds::Schemas, Draft::V3),
    ("pattern", Holds::Data, Draft::V3),
    ("patternProperties", Holds::Named, Draft::V3),
    ("prefixItems", Holds::Schemas, Draft::V2020),
    ("properties", Holds::Named, Draft::V3),
    ("propertyNames", Holds::Schemas, Draft::V6),
    ("required", Holds::Data, Draft::V3),
    ("then", Holds::Schemas, Draft::V7),
    ("type", Holds::Data, Draft::V3),
    ("unevaluatedItems", Holds::Schemas, Draft::V2019),
    ("unevaluatedProperties", Holds::Schemas, Draft::V2019),
    ("uniqueItems", Holds::Data, Draft::V3),
];

pub(super) fn keyword(name: &str) -> Option<(Holds, Draft)> {
    let index = KEYWORDS.binary_search_by_key(&name, |keyword| keyword.0).ok()?;
    Some((KEYWORDS[index].1, KEYWORDS[index].2))
}

/// Whether some draft lets a member of a schema constrain its values.
pub(crate) fn is_constraint(name: &str, value: Value<'_>) -> bool {
    keyword(name).is_some() && !says_nothing(name, value)
}

/// Serialisers write `null` for what is not set. Draft 3's flag `required` is for the object around.
pub(super) fn says_nothing(name: &str, value: Value<'_>) -> bool {
    value.is_null() && name != "const" || name == "required" && value.as_bool().is_some()
}

/// Whether a member that is no keyword has what is plainly a schema.
pub(crate) fn is_stray_schema(name: &str, value: Value<'_>) -> bool {
    let holds_data =
        ["$defs", "definitions", "contentSchema", "default", "example", "examples"].contains(&name);
    let is_type = |value: Value<'_>| value.as_str().and_then(Types::named).is_some();
    let is_plain_keyword = |(name, value): (&str, Value<'_>)| match name {
        "type" => is_type(value) || value.children().any(is_type),
        "$ref" => value.as_str().is_some(),
        "enum" | "anyOf" | "oneOf" | "allOf" => value.is_array(),
        _ => false,
    };
    keyword(name).is_none()
        && !holds_data
        && !name.starts_with("x-")
        && value.members().any(is_plain_keyword)
}

/// The schemas in the value of a keyword.
pub(super) fn subschemas(value: Value<'_>, holds: Holds) -> impl Iterator<Item = Value<'_>> {
    let is_one = holds == Holds::Schemas && !value.is_array();
    let many = value.children().filter(move |_| holds != Holds::Data && !is_one);
    is_one.then_some(value).into_iter().chain(many).filter(|value| value.is_object())
}

/// The keyword that is one slip away from an unknown name. Schemas carry many keys of their own,
/// so short names and those marked as private are left alone.
pub(super) fn misspelt(name: &str) -> Option<&'static str> {
    let is_near = |keyword: &&str| {
        keyword.len() >= 7
            && keyword.len().abs_diff(name.len()) <= 1
            && keyword.as_bytes().first() == name.as_bytes().first()
            && strsim::osa_distance(&keyword.to_lowercase(), &name.to_lowercase()) <= 1
    };
    KEYWORDS.iter().map(|keyword| keyword.0).find(is_near)
}
