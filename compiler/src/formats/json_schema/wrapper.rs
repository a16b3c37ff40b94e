//! Finds the schema inside the wrappers that chat APIs put around it.

use super::read::{is_constraint, is_stray_schema};
use crate::json::Value;

/// The keys that lead to a further wrapper, to a list of tools, and to the schema.
const INNER: [&str; 6] =
    ["response_format", "json_schema", "function", "text", "format", "toolSpec"];
pub(crate) const TOOLS: [&str; 2] = ["tools", "functions"];
pub(crate) const SCHEMA: [&str; 4] = ["parameters", "schema", "input_schema", "inputSchema"];
/// What a schema that is meant to allow everything may have.
const ANNOTATIONS: [&str; 9] = [
    "x-guidance",
    "$schema",
    "$id",
    "id",
    "$comment",
    "title",
    "description",
    "default",
    "examples",
];

pub(crate) enum Unwrapped<'d> {
    Schema(Value<'d>),
    /// The wrapper holds no schema, and stands for this one.
    Implied(&'static str),
    /// A schema that is written inside a string.
    Quoted(Value<'d>),
    SeveralTools(Value<'d>),
}

/// Nothing that constrains a value as a schema is taken for a wrapper.
pub(crate) fn unwrap(root: Value<'_>) -> Unwrapped<'_> {
    let (mut value, mut is_tool) = (root, false);
    loop {
        if is_tool_list(value) {
            let mut tools = value.children();
            let (Some(only), None) = (tools.next(), tools.next()) else {
                return Unwrapped::SeveralTools(value);
            };
            (value, is_tool) = (only, true);
        }
        match value.get("type").and_then(Value::as_str) {
            Some("json_object") if value.get("schema").is_none() => {
                return Unwrapped::Implied(r#"{"type": "object"}"#);
            }
            Some("function") => is_tool = true,
            Some("json_schema" | "json_object" | "custom") => {}
            _ if has_constraint(value) => return Unwrapped::Schema(root),
            _ => {}
        }
        let under = |names: &'static [&str]| names.iter().filter_map(move |name| value.get(name));
        if let Some(schema) = under(&SCHEMA).find(|schema| schema.is_object()) {
            // Bedrock has one more level.
            return Unwrapped::Schema(
                schema.get("json").filter(|_| !has_constraint(schema)).unwrap_or(schema),
            );
        }
        let is_quoted = |schema: &Value<'_>| schema.as_str().is_some_and(|it| it.starts_with('{'));
        if let Some(schema) = under(&SCHEMA).find(is_quoted) {
            return Unwrapped::Quoted(schema);
        }
        let inner = under(&INNER).find(|inner| inner.is_object());
        match inner.or_else(|| under(&TOOLS).find(|&list| is_tool_list(list))) {
            Some(inner) if inner.name() == Some("json_schema") && has_constraint(inner) => {
                return Unwrapped::Schema(inner);
            }
            Some(inner) => value = inner,
            None if is_tool => {
                return Unwrapped::Implied(r#"{"type": "object", "additionalProperties": false}"#);
            }
            None => return Unwrapped::Schema(root),
        }
    }
}

/// Whether `schema` allows any value, though it holds more than annotations. Properties that lack
/// their `properties` are reported when they are read.
pub(super) fn is_likely_no_schema(schema: Value<'_>) -> bool {
    !has_constraint(schema)
        && schema.members().any(|(name, value)| !ANNOTATIONS.contains(&name) && !value.is_null())
        && !schema.members().any(|(name, value)| is_stray_schema(name, value))
}

fn has_constraint(value: Value<'_>) -> bool {
    value
        .members()
        .any(|(name, value)| is_constraint(name, value) && !(name == "format" && value.is_object()))
}

fn is_tool_list(value: Value<'_>) -> bool {
    let is_tool = |item: Value<'_>| {
        ["function", "toolSpec"].iter().any(|key| item.get(key).is_some_and(Value::is_object))
            || item.get("name").is_some() && SCHEMA.iter().any(|key| item.get(key).is_some())
    };
    value.is_array() && value.children().any(is_tool)
}
