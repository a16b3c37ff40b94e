//! Findings as a SARIF 2.1.0 log.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR, Path};

use serde_json::{Value, json};

use super::Finding;
use crate::cli::terminal::escape;
use crate::error::Location;

pub(super) fn log(findings: &[Finding]) -> Value {
    let names: BTreeSet<_> = findings.iter().map(|finding| &finding.name).collect();
    let rules: Vec<_> = names.into_iter().map(|name| json!({ "id": name })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {
                "driver": { "name": "cfgzip", "version": env!("CARGO_PKG_VERSION"), "rules": rules },
            },
            "columnKind": "unicodeCodePoints",
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    // In a message, braces mark placeholders and `[text](target)` is a link.
    let text = escape(&finding.text(), &['\n']).replace('{', "{{").replace('}', "}}");
    json!({
        "ruleId": finding.name,
        "level": finding.severity,
        "message": { "text": text.replace("](", "\\]\\(") },
        "locations": finding.location.iter().map(location).collect::<Vec<_>>(),
    })
}

fn location(at: &Location) -> Value {
    json!({
        "physicalLocation": {
            "artifactLocation": { "uri": uri(&at.file) },
            "region": {
                "startLine": at.line,
                "startColumn": at.column,
                "endColumn": at.column + at.width,
            },
        },
    })
}

fn uri(file: &str) -> String {
    let path = file.replace(MAIN_SEPARATOR, "/");
    let encoded = path.bytes().map(|byte| match byte {
        b'-' | b'.' | b'_' | b'~' | b'/' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    let encoded: String = encoded.collect();
    if Path::new(file).is_absolute() {
        format!("file:///{}", encoded.trim_start_matches('/'))
    } else {
        encoded
    }
}
