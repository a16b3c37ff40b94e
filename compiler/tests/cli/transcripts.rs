//! Runs the `sh` and `console` blocks of a Markdown file in one shell, and compares what they print.

use std::path::Path;

use super::Sandbox;

/// Each command, with the lines that it must print. In those, `…` stands for any text.
fn steps(markdown: &str) -> Vec<(String, Vec<&str>)> {
    let mut steps: Vec<(String, Vec<&str>)> = Vec::new();
    let mut block = "";
    for line in markdown.lines() {
        match (line.strip_prefix("```"), block, line.strip_prefix("$ ")) {
            (Some(kind), ..) => {
                block = kind;
                steps.extend((kind == "sh").then(Default::default));
            }
            (None, "sh", _) => steps.last_mut().unwrap().0 += &format!("{line}\n"),
            (None, "console", Some(command)) => steps.push((command.into(), Vec::new())),
            (None, "console", None) => steps.last_mut().unwrap().1.push(line),
            _ => {}
        }
    }
    steps
}

fn matches(pattern: &str, line: &str) -> bool {
    match pattern.split_once('…') {
        None => pattern == line,
        Some((start, rest)) => line.strip_prefix(start).is_some_and(|line| {
            (0..=line.len()).any(|at| line.get(at..).is_some_and(|end| matches(rest, end)))
        }),
    }
}

fn run(path: &str) {
    let markdown =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let steps = steps(&markdown);
    let mut script = String::from("exec 2>&1\n");
    for (command, _) in &steps {
        // A zero byte ends each command's output, and leaves `$?` for the next.
        script += &format!("{command}\nstatus=$?; printf '\\0'; (exit $status)\n");
    }
    let printed = Sandbox::new().command("bash").args(["-c", &script]).output().unwrap().stdout;
    let printed = String::from_utf8_lossy(&printed);
    let outputs: Vec<_> = printed.split_terminator('\0').collect();
    assert!(
        !steps.is_empty() && outputs.len() == steps.len(),
        "{path} did not run to its end:\n{printed}"
    );
    let mut failures = String::new();
    for ((command, expected), output) in steps.iter().zip(outputs) {
        let lines: Vec<_> = output.lines().collect();
        if lines.len() != expected.len()
            || !expected.iter().zip(lines).all(|(it, line)| matches(it, line))
        {
            failures += &format!(
                "$ {command}\n--- expected\n{}\n--- printed\n{output}\n",
                expected.join("\n")
            );
        }
    }
    assert!(failures.is_empty(), "{path}\n{failures}");
}

#[test]
fn the_manual_of_the_command() {
    run("../docs/cli.md");
}

#[test]
fn the_manual_of_tool_calls() {
    run("../docs/tool-calls.md");
}

#[test]
fn the_manual_of_ci() {
    run("../docs/ci.md");
}

#[test]
fn findings() {
    run("tests/cli/findings.md");
}

#[test]
fn failures() {
    run("tests/cli/failures.md");
}

#[test]
fn projects() {
    run("tests/cli/projects.md");
}
