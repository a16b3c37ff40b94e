//! `cfgzip diff`.

mod folders;
mod tools;

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::Status;
use crate::cli::flags::{BudgetFlags, GrammarFlags};
use crate::cli::input::{self, Language};
use crate::cli::project::Project;
use crate::cli::report::{self, Finding, Form, Severity};
use crate::cli::terminal::{self, Output, counted};
use crate::diff::{self, Answer, Difference};
use crate::formats::tools::list;
use crate::show::quoted;
use crate::{CompileOptions, Error, Format, GrammarOptions, Limits, Location, Recognizer};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The old grammar, artifact or folder; `-` is standard input
    old: PathBuf,
    /// The new grammar, artifact or folder
    new: PathBuf,
    /// Which differences give exit status 1
    #[arg(long, value_name = "WHICH", default_value = "any")]
    fail_on: FailOn,
    /// Search N times as long before giving up; 1 is about a second
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    effort: u32,
    /// How the result is printed
    #[arg(long, value_name = "FORM", default_value = "human")]
    output: Form,
    /// Short for `--output json`
    #[arg(long, conflicts_with = "output")]
    json: bool,
    /// The file with the grammars' options [default: the nearest cfgzip.toml in or above this folder]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The old grammar's format, where it is not the new one's
    #[arg(long, value_name = "F")]
    old_format: Option<Format>,
    #[command(flatten)]
    grammar: GrammarFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    /// A string that only one of the two accepts
    Any,
    /// A string that only the old one accepts
    Lost,
}

/// One version of a grammar, and how it is read.
struct Version {
    path: PathBuf,
    language: Language,
    options: CompileOptions,
}

/// How two grammars differ, or how two lists of tools do in one tool.
struct Change {
    tool: Option<String>,
    difference: Difference,
    place: Location,
}

impl Arguments {
    fn form(&self) -> Form {
        if self.json { Form::Json } else { self.output }
    }

    fn read(
        &self,
        path: &Path,
        options: GrammarOptions,
        limits: &Limits,
    ) -> Result<Version, Error> {
        let mut options = self.budget.start(options, limits);
        let language = Language::read(path, &options.limits)?;
        if let Language::Grammar(source) = &language {
            input::assume_tool_format(source, &mut options.grammar);
        }
        Ok(Version { path: path.into(), language, options })
    }

    fn steps(&self) -> u64 {
        diff::STEPS * u64::from(self.effort)
    }
}

impl Version {
    fn recognizer(&self) -> Result<Recognizer, Error> {
        self.language.recognizer(&self.options)
    }

    fn text(&self) -> &[u8] {
        match &self.language {
            Language::Grammar(source) => source.text().as_bytes(),
            Language::Artifact(_) => b"",
        }
    }

    /// Where its text first departs from that of `old`.
    fn departure_from(&self, old: &Self) -> Location {
        let departs = old.text().iter().zip(self.text()).position(|(old, new)| old != new);
        let shorter = (old.text() != self.text()).then(|| old.text().len().min(self.text().len()));
        let shared = departs.or(shorter).unwrap_or(0);
        input::locate(&input::name(&self.path), self.text(), shared)
    }
}

pub(crate) fn run(arguments: &Arguments, output: &mut Output) -> Result<Status, Error> {
    if arguments.old.is_dir() && arguments.new.is_dir() {
        return folders::run(arguments, output);
    }
    let project = Project::find(arguments.config.as_deref())?.unwrap_or_default();
    let [old_options, new_options] = grammar_options(arguments, &project);
    let old = arguments.read(&arguments.old, old_options, &project.limits)?;
    let new = arguments.read(&arguments.new, new_options, &project.limits)?;
    let progress = terminal::progress("comparing", None);
    let changes = compare(arguments, old, new)?;
    drop(progress);

    let findings = findings(&changes, arguments);
    let lost = strongest(changes.iter().map(|change| &change.difference.lost));
    let gained = strongest(changes.iter().map(|change| &change.difference.gained));
    let positions: usize = changes.iter().map(|change| change.difference.positions).sum();
    let verdict = match (lost, gained) {
        (Answer::Witness(_), _) | (_, Answer::Witness(_)) => "different",
        (Answer::None, Answer::None) => "equal",
        _ => "undecided",
    };
    match arguments.form() {
        Form::Json => {
            let sides =
                |lost, gained| json!({ "only_old": to_json(lost), "only_new": to_json(gained) });
            let mut json = sides(lost, gained);
            (json["verdict"], json["positions"]) = (json!(verdict), json!(positions));
            for Change { tool, difference, .. } in &changes {
                if let Some(tool) = tool {
                    json["tools"][tool] = sides(&difference.lost, &difference.gained);
                }
            }
            output.json(&json);
        }
        Form::Human if verdict == "equal" => output.line("equal: both accept the same strings"),
        Form::Human => {
            for Change { tool, difference: Difference { lost, gained, .. }, .. } in &changes {
                let about = about(tool);
                output.line(format_args!("{about}only the old accepts: {}", in_words(lost)));
                output.line(format_args!("{about}only the new accepts: {}", in_words(gained)));
            }
            if [lost, gained].iter().any(|answer| matches!(answer, Answer::NoneFound { .. })) {
                let searched = counted(positions, "position");
                output.line(format_args!("searched {searched} in both grammars, without a proof"));
            }
        }
        form => report::print(
            &findings,
            form,
            &format!("{verdict}: {}", input::name(&arguments.new)),
            &arguments.new,
            output,
        ),
    }
    Ok(Status::failed_if(findings.iter().any(Finding::is_error)))
}

/// An old grammar that the project does not list is taken for an earlier version of the new one.
/// Even its format is the new one's if it has no extension, as when it comes from `git show`.
fn grammar_options(arguments: &Arguments, project: &Project) -> [GrammarOptions; 2] {
    let listed = |path: &Path| {
        let path = path.canonicalize().ok()?;
        let entry = project
            .grammars
            .iter()
            .find(|entry| entry.path.canonicalize().is_ok_and(|it| it == path))?;
        Some(entry.options.clone())
    };
    let by_extension = |path: &Path| Format::of_file(&path.to_string_lossy());
    let new = listed(&arguments.new).unwrap_or_default();
    let old = listed(&arguments.old).unwrap_or_else(|| {
        match (by_extension(&arguments.old), by_extension(&arguments.new)) {
            (None, format) => GrammarOptions { format: new.format.or(format), ..new.clone() },
            (old_format, new_format) if old_format == new_format => new.clone(),
            _ => GrammarOptions::default(),
        }
    });
    let [old, new] = [old, new].map(|options| arguments.grammar.over(options));
    [GrammarOptions { format: arguments.old_format.or(old.format), ..old }, new]
}

fn compare(
    arguments: &Arguments,
    mut old: Version,
    mut new: Version,
) -> Result<Vec<Change>, Error> {
    if let Some(changes) = tools::compare(arguments, &mut old, &mut new)? {
        return Ok(changes);
    }
    let sides = [&old.recognizer()?, &new.recognizer()?];
    let difference = diff::compare(sides, arguments.steps(), &new.options)?;
    Ok(vec![Change { tool: None, difference, place: new.departure_from(&old) }])
}

/// What holds for a whole, given what holds for its parts.
fn strongest<'a>(answers: impl Iterator<Item = &'a Answer>) -> &'a Answer {
    let rank = |answer: &&Answer| match answer {
        Answer::Witness(text) => (0, text.len()),
        Answer::NoneFound { exhaustive_below } => (1, *exhaustive_below),
        Answer::None => (2, 0),
    };
    answers.min_by_key(rank).unwrap_or(&Answer::None)
}

fn about(tool: &Option<String>) -> String {
    tool.as_deref().map(|name| list::subject(name) + ": ").unwrap_or_default()
}

fn findings(changes: &[Change], arguments: &Arguments) -> Vec<Finding> {
    let gain = if arguments.fail_on == FailOn::Any { Severity::Error } else { Severity::Warning };
    let mut findings = Vec::new();
    for Change { tool, difference, place } in changes {
        for (answer, name, when, severity) in [
            (&difference.lost, "strings-lost", "no longer", Severity::Error),
            (&difference.gained, "strings-gained", "now", gain),
        ] {
            let Answer::Witness(text) = answer else { continue };
            let message = format!("{}the grammar {when} accepts {}", about(tool), quoted(text));
            findings
                .push(Finding { severity, ..Finding::error(name, message, Some(place.clone())) });
        }
    }
    findings
}

fn in_words(answer: &Answer) -> String {
    match answer {
        Answer::Witness(text) => quoted(text),
        Answer::None => "nothing (proved)".into(),
        Answer::NoneFound { exhaustive_below: 0 } => "nothing found".into(),
        Answer::NoneFound { exhaustive_below } => {
            format!(
                "nothing found, and there is nothing shorter than {}",
                counted(*exhaustive_below, "byte")
            )
        }
    }
}

fn to_json(answer: &Answer) -> serde_json::Value {
    match answer {
        Answer::Witness(text) => {
            json!({ "witness": String::from_utf8_lossy(text), "proved": true })
        }
        Answer::None => json!({ "witness": null, "proved": true }),
        Answer::NoneFound { exhaustive_below } => {
            json!({ "witness": null, "proved": false, "exhaustive_below": exhaustive_below })
        }
    }
}
