//! Finds the schema inside the wrappers that chat APIs put around it.

use super::read::is_constraint;
use crate::json::Value;

pub(super) enum Unwrapped<'d> {
    Schema(Value<'d>),
    /// The wrapper holds no schema, and stands for this one.
    Implied(&'static str),
}

/// Nothing that constrains a value as a schema is taken for a wrapper.
pub(super) fn unwrap(mut value: Value<'_>) -> Unwrapped<'_> {
    const INNER: [&str; 3] = ["response_format", "json_schema", "function"];
    const SCHEMA: [&str; 4] = ["parameters", "schema", "input_schema", "inputSchema"];
    let mut is_tool = false;
    loop {
        let kind = value.get("type").and_then(Value::as_str);
        match kind {
            Some("json_object") if value.get("schema").is_none() => {
                return Unwrapped::Implied(r#"{"type": "object"}"#);
            }
            Some("function") => is_tool = true,
            Some("json_schema" | "json_object") => {}
            _ if value.members().any(|(name, _)| is_constraint(name)) => break,
            _ => {}
        }
        let find = |names: &[&str]| {
            names.iter().filter_map(|name| value.get(name)).find(|inner| inner.is_object())
        };
        if let Some(schema) = find(&SCHEMA) {
            return Unwrapped::Schema(schema);
        }
        match find(&INNER) {
            Some(inner) => value = inner,
            None if is_tool => {
                return Unwrapped::Implied(r#"{"type": "object", "additionalProperties": false}"#);
            }
            None => break,
        }
    }
    Unwrapped::Schema(value)
}
