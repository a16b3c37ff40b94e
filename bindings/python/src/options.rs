//! From keyword arguments to the compiler's option structs, by way of their serde forms, so that
//! a new option needs no code here.

use cfgzip::Limits;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The default `T` with these fields set. A field of a nested struct goes by its own name.
pub(crate) fn from_keywords<T>(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<T>
where
    T: Default + Serialize + DeserializeOwned,
{
    let (mut options, mut form) = (T::default(), to_form(&T::default()));
    for (name, value) in keywords.into_iter().flatten() {
        let name: String = name.extract()?;
        let mut fields = fields(&mut form);
        let Some((_, field)) = fields.iter_mut().find(|(known, _)| *known == name) else {
            let known: Vec<_> = fields.into_iter().map(|(known, _)| known).collect();
            let known = known.join(", ");
            return Err(PyTypeError::new_err(format!("`{name}` is not one of: {known}")));
        };
        **field = to_value(&name, &value)?;
        options = T::deserialize(&form)
            .map_err(|cause| PyValueError::new_err(format!("bad value for `{name}`: {cause}")))?;
    }
    Ok(options)
}

pub(crate) fn limits(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<Limits> {
    from_keywords(keywords)
}

/// The keyword arguments that give `options`, as a JSON object.
pub(crate) fn to_json(options: &impl Serialize) -> String {
    let mut form = to_form(options);
    fields(&mut form)
        .into_iter()
        .map(|(name, value)| (name, value.take()))
        .collect::<Value>()
        .to_string()
}

fn to_form(options: &impl Serialize) -> Value {
    serde_json::to_value(options).expect("options are plain data")
}

fn fields(form: &mut Value) -> Vec<(String, &mut Value)> {
    let mut found = Vec::new();
    for (name, value) in form.as_object_mut().into_iter().flatten() {
        if value.is_object() {
            found.extend(fields(value));
        } else {
            found.push((name.replace('-', "_"), value));
        }
    }
    found
}

fn to_value(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Value> {
    if value.is_none() {
        return Ok(Value::Null);
    }
    (value.extract::<bool>().map(Value::from))
        .or_else(|_| value.extract::<u64>().map(Value::from))
        .or_else(|_| value.extract::<String>().map(Value::from))
        .map_err(|_| PyValueError::new_err(format!("bad value for `{name}`: {value:?}")))
}
